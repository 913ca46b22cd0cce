"""What the network's ranking does to `hybrid`."""

from dataclasses import replace

import numpy as np
import pytest

from remem.contracts.trial import Lean
from remem.market.panel import PanelScale, rounds_of
from remem.scoring.rounds import Scorecard
from remem.settings import Settings
from remem.strategies.hybrid import _sides
from remem.times import DAY, HOUR
from remem.trial.leans import leans_of
from remem.trial.rules import baselines
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START
from tests.support.portfolios import Trader
from tests.support.ranked_markets import coins


def test_a_lean_applies_from_the_next_bar_for_one_round_and_only_above_twice_the_cost():
    def lean(hour, bps):
        times = {"time": hour * HOUR, "effective_at": (hour + 1) * HOUR, "expires_at": (hour + 5) * HOUR}
        return Lean(hidden=[], better=["A"], worse=["B"], pays_up_to_bps=bps, **times)

    leans, context = [lean(0, 23), lean(4, 22), lean(8, 50)], Trader().engine.runner._context
    better, worse, neither = (_sides(leans, symbol, np.arange(14) * HOUR, context) for symbol in "ABC")
    assert better.tolist() == (-worse).tolist() == [0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0]
    assert not neither.any()


def test_a_bounce_between_bid_and_ask_is_skill_but_gives_no_lean():
    random, scale = np.random.default_rng(0), PanelScale(HOUR)
    market = [
        replace(each, close=each.close * random.choice([0.99, 1.01], len(each)))
        for each in coins(10, 24 * 200)
    ]
    rounds = rounds_of(market, scale, START, START + 200 * DAY)
    card = Scorecard.of(rounds, forecasts := baselines(rounds, scale)["reversal"])
    assert card.break_even_fee_bps > 22
    assert not [*leans_of(rounds, forecasts, card, HOUR, ())]


@pytest.mark.slow
def test_hybrid_trades_a_ranking_that_pays_and_not_at_a_fee_that_it_does_not_pay():
    market = coins(8, 24 * 75, effect=lambda last: -0.6 * last)
    plan = Backtest(Settings(), start=START + 45 * DAY).changed(
        {"broker.fee_bps": 2, "embedding.provider": "hashing"}
    )
    data = plan.prepare(market)
    leaning, unmoved, dear = (
        plan.changed(values).run_on(data).summary
        for values in ({}, {"network": False}, {"broker.fee_bps": 100})
    )
    assert leaning["skill"]["network"]["break_even_fee_bps"] > 20
    assert leaning["net_return"] > unmoved["net_return"] + 0.05
    assert leaning["fills"] > 2 * max(unmoved["fills"], dear["fills"])
