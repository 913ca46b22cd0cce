"""Runs that the second release stored, in a restored home."""

import pytest

pytestmark = pytest.mark.release("release-2")

RUNS = ["trend", "sma --quantity", "a file", "a sweep", "rl", "hybrid"]


@pytest.fixture
def answered(release):
    return release.read("runs.json.gz")


def test_the_list_has_every_released_run_and_column(stored_runs, answered, release):
    assert release.changes(answered["runs list"], stored_runs["runs list"]) == []
    assert stored_runs["from Python"]["listed"] == [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("run", RUNS)
def test_a_released_run_shows_and_loads_with_every_key_and_value(stored_runs, answered, release, run):
    old = answered[f"runs show {run}"]
    assert release.changes(old, stored_runs[f"runs show {run}"]) == []
    assert release.changes(old, stored_runs["from Python"]["loaded"][old["id"] - 1]) == []


def test_released_runs_are_compared_on_their_stored_figures(stored_runs, answered, release):
    """The intervals and the verdict are worked out anew."""
    figures = ("strategy", "from", "to", "fills", "net_return", "sharpe", "max_drawdown", "constant", "hold")
    old = {name: {key: run[key] for key in figures} for name, run in answered["runs compare"]["runs"].items()}
    assert len(old) == len(RUNS)
    assert release.changes(old, stored_runs["runs compare"]["runs"]) == []


@pytest.mark.parametrize("run", RUNS)
def test_a_released_run_is_repeated_with_its_strategy_on_its_bars(stored_runs, answered, release, run):
    """Its figures may differ, and then it says so."""
    old, repeated = answered[f"runs show {run}"], stored_runs[f"runs repeat {run}"]
    same = {key: old["summary"][key] for key in ("strategy", "from", "to")}
    assert release.changes(same, repeated["summary"]) == []
    assert repeated["summary"]["fills"] > 0
    assert repeated["identical"] == (not repeated["differences"])


@pytest.mark.parametrize("run", [run for run in RUNS if run != "a sweep"])
def test_a_repeat_explains_the_redefined_figures_and_does_not_count_them(stored_runs, run):
    repeated = stored_runs[f"runs repeat {run}"]
    assert [key for key in repeated["differences"] if key.endswith(("win_rate", "profit_factor"))] == []
    assert sum("those of single sales" in change for change in repeated["changes"]) == 1


def test_the_commands_on_runs_give_every_released_key(stored_runs, release):
    assert release.withdrawn_keys("runs", stored_runs) == {}
