"""Checkpoints, recorded replies, and what the research commands print."""

import pytest


def numbers(rows):
    return [row | {name: float(row[name]) for name in ("close", "prior") if row.get(name)} for row in rows]


def columns(rows, *names):
    return [{name: row[name] for name in names} for row in rows]


@pytest.mark.release("release-1")
def test_the_released_checkpoint_tilts_on_the_released_bars(backtested, release):
    """The orders differ a little, since a sale now funds a purchase on its own bar."""

    def tilts(side):
        return columns(
            [row for row in side["decisions.csv"] if row["reason"] == "tilt"], "time", "symbol", "action"
        )

    old = release.read("backtest.json.gz")
    assert tilts(backtested) == tilts(old) != []
    assert backtested["backtest"]["net_return"] == pytest.approx(old["backtest"]["net_return"], abs=0.001)


def test_a_released_checkpoint_keeps_its_card_and_makes_the_released_forecasts(backtested, release):
    def forecasts(side):
        return {
            **{key: value for key, value in side["backtest"].items() if key in ("model", "bar_accuracy")},
            "holdings": numbers(columns(side["decisions.csv"], "time", "symbol", "prior")),
        }

    assert release.changes(forecasts(release.read("backtest.json.gz")), forecasts(backtested)) == []


@pytest.mark.release("release-2")
def test_a_released_agent_keeps_its_card_and_draws_the_released_actions(backtested, release):
    def choices(side):
        return {
            "card": side["backtest rl"]["model"],
            "accuracy": side["backtest rl"]["bar_accuracy"],
            "trades": columns(side["rl fills.csv"], "time", "symbol", "side"),
        }

    assert release.changes(choices(release.read("backtest.json.gz")), choices(backtested)) == []


def test_a_backtest_on_released_replies_runs_and_keeps_them(backtested):
    """A prompt may be reworded, and so miss its recording. The stand-in answers those."""
    before, after = backtested["replies"]
    spoken = backtested["backtest --llm"]["llm"]
    assert spoken["replayed"] + spoken["calls"] > 0
    assert before
    assert before <= after


def test_the_research_commands_give_every_released_key_and_column(backtested, researched, release):
    assert release.withdrawn_keys("research", backtested | researched) == {}


@pytest.mark.release("release-2")
def test_the_released_examples_trade_by_the_commands_that_they_show(user, release):
    examples, data = release.folder / "examples", ["--data", release.candles, *release.history]
    commands = {
        "rotation": ["--strategy", examples / "rotation.py", "--set", "days=60"],
        "breakout": ["--strategy", examples / "breakout.py", "--set", "bar=1d", "--set", "every=1d"],
        "precedents": ["--strategy", examples / "precedents.py", "--set", "least_up_share=0.65"],
        "breakout, as set up": ["--config", examples / "remem.toml", "--portfolio", "breakout"],
    }
    results = user.json_in_turn({name: ["backtest", *data, *each] for name, each in commands.items()})
    assert [name for name, result in results.items() if not result["fills"]] == []
