"""A pause stops the strategy's orders and no risk exit, and a resume lifts only the pause that it names."""

import pytest

from remem.settings.trading import MarginSettings
from tests.support.portfolios import OwnStrategy

PRICES = [100.0, 10.0]


def holding(weights, **options):
    trader = OwnStrategy(symbols=2, **options)
    trader.bars(PRICES, weights)
    trader.bars(PRICES, None)
    return trader


@pytest.mark.parametrize("symbol", [None, "BTCUSDT"])
def test_a_pause_cancels_the_strategys_pending_sale(symbol):
    trader = holding([0.4, 0.4])
    trader.bars(PRICES, [0, 0.4])
    assert "The pending sale of BTCUSDT is cancelled." in trader.obey("pause", symbol)
    trader.bars(PRICES, None, minutes=3)
    assert trader.state.fills == 2


def test_a_pause_cancels_the_buying_back_of_a_short():
    trader = holding([-0.4, 0], broker=MarginSettings())
    trader.bars(PRICES, [0, 0])
    assert "The pending purchase of BTCUSDT is cancelled." in trader.obey("pause")
    assert trader.bars(PRICES, None).executions == []


@pytest.mark.parametrize(
    ("limits", "price", "reason"),
    [({"max_drawdown": 0.05}, 80.0, "halt_exit"), ({"max_symbol_exposure": 0.4}, 150.0, "over_limit")],
)
def test_a_pause_lets_a_pending_risk_exit_fill_and_says_so(limits, price, reason):
    trader = holding([0.4, 0], **limits)
    assert trader.bars([price, 10.0], None).decisions[0].reason == reason
    assert "The sale of BTCUSDT that a stop or a limit calls for still goes ahead" in trader.obey("pause")
    assert [each.side for each in trader.bars([price, 10.0], None).executions] == ["SELL"]


def test_resuming_the_portfolio_does_not_buy_back_a_symbol_that_was_sold_by_hand():
    trader = holding([0.4, 0.4])
    trader.obey("flatten", "ETHUSDT")
    trader.obey("pause")
    trader.bars(PRICES, None)
    assert [each.exit_reason for each in trader.bars(PRICES, None).round_trips] == ["manual_exit"]
    assert trader.obey("resume") == "Resumed. Still paused, until resumed by name: ETHUSDT."
    trader.bars(PRICES, [0.4, 0.4], minutes=3)
    assert trader.weights["ETHUSDT"] == pytest.approx(0, abs=1e-4)
    assert trader.obey("resume", "BTCUSDT") == "BTCUSDT was not paused."
    assert trader.obey("resume", "ETHUSDT") == "Resumed on ETHUSDT."
    trader.bars(PRICES, [0.4, 0.4], minutes=2)
    assert trader.weights["ETHUSDT"] == pytest.approx(0.4, abs=0.01)
