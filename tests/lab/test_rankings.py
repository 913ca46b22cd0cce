"""Comparisons rank those that traded, and a sweep says how each of its choices won."""

import numpy as np
import pytest

from remem.times import DAY, iso, parse_time
from remem_lab import api
from remem_lab.reports import sweeps
from tests.support.markets import frame_of, from_closes
from tests.support.sweeps import scripted

FIRST = parse_time("2015-01-01")
HALF, NONE = {"BTCUSDT": 0.5}, {}


def bars(returns):
    closes = (1_000 * np.exp(np.cumsum(returns))).round(2)
    return {"BTCUSDT": frame_of(from_closes(closes, interval=DAY, start=FIRST))}


def falling(days=300):
    return np.random.default_rng(0).normal(-0.003, 0.01, days)


def churning(every):
    return scripted({day: {"BTCUSDT": 0.3 + 0.3 * (day // every % 2)} for day in range(0, 300, every)})


def test_one_that_never_or_hardly_traded_is_not_ranked_though_its_lead_is_the_highest(workspace):
    returns = falling()
    returns[101:104] = 0.03
    entrants = {
        "daily": churning(1),
        "idle": scripted({}),
        "lucky": scripted({100: HALF, 103: NONE}),
        "weekly": churning(7),
    }
    found = api.compare(bars(returns), entrants, settings={"broker.fee_bps": 50})
    summary, rows = found.summary, found.summary["portfolios"]
    assert rows["lucky"]["lead"] > rows["idle"]["lead"] > rows["weekly"]["lead"] > rows["daily"]["lead"]
    assert [row["idle"] for row in rows.values()] == [None, "never traded", "hardly traded", None]
    assert (summary["best"], found.table["rank"].to_list()) == ("weekly", [2, None, None, 1])
    assert "Of the 2 ranked, weekly is first, but is not ahead of" in summary["verdict"]
    assert [each.partition(",")[0] for each in found.warnings] == ["idle never traded", "lucky hardly traded"]
    (ranking,) = found.document().tables
    assert [row[0] for row in ranking.rows] == ["1. weekly", "2. daily", "idle", "lucky"]

    stored = api.compare_runs(rows["idle"]["run"], rows["lucky"]["run"])
    assert (stored.summary["best"], stored.summary["deflated_sharpe"]) == (None, None)
    assert "No leader: none traded enough to be ranked." in stored._repr_html_()
    assert "never traded, so this backtest says nothing" in api.load_run(rows["idle"]["run"])._repr_html_()


def test_buying_once_and_holding_is_ranked():
    found = api.compare(bars(falling()), {"idle": scripted({}), "held": scripted({0: HALF})}, store=False)
    assert (found.summary["best"], found.summary["portfolios"]["held"]["fills"]) == ("held", 1)


def test_a_sweep_that_chooses_cash_says_so_and_crowns_nothing():
    found = api.sweep(bars(falling()), "constant", {"exposure": [0.0, 0.5]}, folds=2, store=False)
    assert [fold["idle_before"] for fold in found.summary["folds"]] == ["never traded"] * 2
    assert found.results["idle"].to_list() == ["never traded", None]
    chosen, best = found.warnings
    assert chosen.startswith("exposure=0.0 was chosen for folds 1, 2, though it had never traded before.")
    assert best.endswith("So this sweep found nothing to trade.")
    report = sweeps.document(found.summary, found.curves)
    assert "there is no best" in report.scope
    assert [row[0] for row in report.details[0].rows] == ["exposure=0.5", "exposure=0.0"]
    assert [surface.marked for surface in report.surfaces] == [None, None]


def test_an_evaluation_of_one_that_never_traded_says_so():
    found = api.evaluate(bars(falling()), scripted({}), folds=1, store=False)
    assert found.warnings == ["Scripted never traded in the folds, so they say nothing of it."]


@pytest.fixture(scope="module")
def won_by_a_halt():
    """The first period rises, drops on day 60 and slides. No fold has a fall."""
    returns = np.random.default_rng(0).normal(0.004, 0.003, 300)
    returns[60], returns[61:120] = -0.15, -0.02
    grid = {"risk.max_drawdown": [0, 0.05]}
    return api.sweep(bars(returns), "constant", grid, params={"exposure": 0.5}, folds=2, store=False)


def test_a_sweep_shows_the_halts_that_chose_its_winner(won_by_a_halt):
    summary, halted_at = won_by_a_halt.summary, iso(FIRST + 61 * DAY)
    assert summary["halted"] is None
    for fold in summary["folds"]:
        assert fold["values"] == {"risk.max_drawdown": 0.05}
        assert [halt["time"] for halt in fold["halts_before"]] == [halted_at]
    assert summary["warnings"][0].startswith("What was chosen for folds 1, 2 had halted in the periods")
    report = sweeps.document(summary, won_by_a_halt.curves)
    assert [row[-1] for row in report.tables[-1].rows] == [halted_at[:10]] * 2
    assert [surface.halted for surface in report.surfaces] == [{("0.05", "Sharpe")}, set()]


def test_a_sweep_that_was_stored_without_those_halts_still_shows(won_by_a_halt):
    summary = won_by_a_halt.summary
    for row in (*summary["folds"], *summary["results"], summary["best"]):
        for key in ("halts_before", "idle_before", "halts_before_folds", "idle"):
            row.pop(key, None)
    assert sweeps.document(summary, won_by_a_halt.curves).tables[-1].header == ["Fold", "Sharpe"]
