"""A portfolio that comes back to a market which went on without it."""

import numpy as np
import pytest

from remem.portfolio.steps import Step
from remem.times import MINUTE
from tests.support.markets import from_closes
from tests.support.portfolios import Trader


def back_after(closes, kept=slice(None)):
    """The fills that it missed, its first decision and the trader, with the last of `closes` as price."""
    trader = Trader(max_drawdown=0)
    trader.bar(100.0, 0.5, minutes=20)
    candles = from_closes([100.0, *closes], "BTCUSDT", MINUTE, trader.time - MINUTE)
    trader.account.catch_up([candles[kept]], missed := Step(0))
    trader.time += len(closes) * MINUTE
    return missed.executions, [*missed.decisions, *trader.bars([closes[-1]], [None]).decisions][0], trader


def test_a_coin_that_rose_sixfold_meanwhile_keeps_its_gain():
    *_, trader = back_after(np.linspace(100, 600, 200).tolist())
    assert trader.state.equity == pytest.approx(5_000 + 6 * 5_000, rel=0.01)


@pytest.mark.parametrize("kept", [np.r_[:10, 190:201], slice(190, None)], ids=["hole", "forgotten"])
def test_a_jump_that_no_bars_explain_is_still_a_redenomination(kept):
    _, decision, trader = back_after([100.0] * 100 + [600.0] * 100, kept)
    assert decision.reason == "redenominated"
    assert trader.state.equity == pytest.approx(10_000, rel=0.01)


def test_a_fall_through_the_stop_meanwhile_sold_on_that_bar_at_the_stop():
    (sale,), decision, trader = back_after([100.0] * 100 + [80.0, 100.0])
    assert (decision.reason, sale.time) == ("stop_loss", trader.time - 3 * MINUTE)
    assert float(sale.reference_price) == pytest.approx(85, rel=0.002)
