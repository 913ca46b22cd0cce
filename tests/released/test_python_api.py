"""`user_script.py` gives what it gave on the first release."""

import pytest

pytestmark = pytest.mark.release("release-1")

CASES = [
    "hold on a folder",
    "hold on one frame",
    "hold through a hole",
    "hybrid with a checkpoint",
    "sma on one path",
    "trend on a dict of frames",
    "a function with settings",
]


def upgrade(result):
    """The two changes that the changelog lists: a fill's amounts are numbers, and wins are of round trips."""
    amounts = ("quantity", "price", "fee", "cost", "realised")
    result["types"]["fills"] |= dict.fromkeys(amounts, "Float64")
    for fill in result["fills"]:
        fill |= {name: float(fill[name]) for name in amounts}
    for figures in (result["summary"], result["summary"]["hold"]):
        del figures["win_rate"], figures["profit_factor"]


@pytest.mark.parametrize("case", CASES)
def test_a_backtest_from_python_gives_the_released_numbers(script_results, release, case):
    """Warnings are prose, so they may be reworded and added to."""
    old, new = release.read("script.json.gz")["results"][case], script_results["results"][case]
    warned = old.pop("warnings")
    del old["summary"]["warnings"]
    upgrade(old)
    assert release.changes(old, new) == []
    assert new["warnings"] == new["summary"]["warnings"]
    assert len(new["warnings"]) >= len(warned)


def test_sma_makes_the_released_trades_but_for_the_remainders_that_it_holds_already(script_results, release):
    old, new = (side["results"]["sma on paths"] for side in (release.read("script.json.gz"), script_results))
    upgrade(old)
    for key in ("time", "symbol", "side", "price"):
        assert [fill[key] for fill in new["fills"]] == [fill[key] for fill in old["fills"]]
    assert new["summary"]["net_return"] == pytest.approx(old["summary"]["net_return"], abs=1e-6)


def test_a_function_is_shown_the_released_arrays_of_closed_bars(script_results, release):
    assert release.changes(release.read("script.json.gz")["shown"], script_results["shown"]) == []


def test_bad_input_raises_the_public_error(script_results):
    assert [name for name, refused in script_results["refused"].items() if not refused] == []
