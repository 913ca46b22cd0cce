"""Coins list, fall, vanish and are swapped, and none of it may flatter a result or pass unsaid."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from remem.errors import UserError
from remem.settings import Settings
from remem.strategies import Strategy
from remem.times import DAY
from remem_lab.api import backtest
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation.look_ahead import same_past
from tests.support.markets import START, from_closes, random_walk

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[1] / "fixtures/cases"
NO_LIMITS = {"risk.stop_loss": 0, "risk.max_drawdown": 0, "risk.daily_loss": 0}


def late_listing():
    return [random_walk(60, 1, "BTCUSDT", DAY), random_walk(30, 2, "SOLUSDT", DAY, START + 30 * DAY, 20.0)]


@pytest.mark.parametrize("strategy", ["hold", "constant", lambda bars: 0.4])
def test_a_coin_that_lists_later_takes_no_share_until_it_does(strategy):
    before, after = (
        Backtest(Settings(), strategy, end=START + days * DAY).run(late_listing()).fills for days in (20, 60)
    )
    assert before.row(0) == after.row(0)
    assert set(after["symbol"]) == {"BTCUSDT", "SOLUSDT"}


def test_holding_makes_room_for_a_coin_when_it_lists():
    decisions = Backtest(Settings(), "hold").run(late_listing()).decisions
    assert decisions["weight"][29] == pytest.approx(1, abs=0.001)
    assert decisions["weight"][32:34].to_list() == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_strategy_cannot_tell_a_coin_that_lists_later_from_one_that_never_does():
    class Peeking(Strategy):
        def targets(self, market, portfolio):
            assert list(portfolio.weights) == market.symbols == ["BTCUSDT"]
            market.bars("SOLUSDT")

    with pytest.raises(UserError, match="There is no symbol 'SOLUSDT'"):
        Backtest(Settings(), Peeking).run(late_listing())


def test_the_look_ahead_check_catches_a_share_kept_for_a_coin_yet_to_list():
    class CountsAhead(Backtest):
        def run_on(self, data):
            return Backtest(self.settings, lambda _: 0.5 / len(data.symbols())).run_on(data)

    assert same_past(Backtest(Settings(), "constant"), late_listing(), START + 20 * DAY)
    assert not same_past(CountsAhead(Settings(), "hold"), late_listing()[:1], START + 20 * DAY)


def test_holding_a_coin_that_has_fallen_to_a_tiny_price_costs_only_the_fee():
    summary = backtest(CASES / "FALLUSDT-1d.csv", "hold", start="2023-05-23").summary
    assert round(summary["net_return"], 4) == -0.0011


def test_no_fill_strays_from_its_bar_as_the_price_falls_a_hundred_thousandfold():
    fills = backtest(CASES / "FALLUSDT-1d.csv", lambda bars: 0.4, settings=NO_LIMITS).run.executions
    assert len(fills) > 10
    assert max(abs(each.price / each.reference_price - 1) for each in fills) < Decimal("0.011")


def test_a_coin_whose_bars_end_is_closed_at_its_last_price_with_a_warning():
    result = backtest(CASES / "delisted", "hold")
    gone = next(candles for candles in result.run.grid.market if candles.symbol == "GONEUSDT")
    bought, sold = (each for each in result.run.executions if each.symbol == "GONEUSDT")
    assert (sold.quantity, float(sold.reference_price)) == (bought.quantity - bought.fee, gone.close[-1])
    assert sold.time == gone.known_at[-1] + 6 * DAY
    assert "GONEUSDT had no bars for a week" in result.warnings[0]


def test_a_hole_in_every_symbol_is_no_delisting():
    market = [each[np.delete(np.arange(60), slice(20, 40))] for each in late_listing()[:1]]
    assert Backtest(Settings(), "hold").run(market).fills["side"].to_list() == ["BUY"]


def test_pairs_that_are_priced_in_different_money_are_refused():
    with pytest.raises(UserError, match="priced in TRY and BRL"):
        backtest(CASES / "quotes", "hold")


def test_a_redenomination_across_a_hole_is_no_gain_for_any_portfolio():
    summary = backtest(CASES / "SWAPUSDT-1h.csv", "hold").summary
    returns = [summary[key]["net_return"] for key in ("hold", "constant")]
    assert [*returns, summary["by_symbol"]["SWAPUSDT"]["price_change"]] == pytest.approx([0, 0, 0], abs=0.02)
    assert any("redenomination" in warning for warning in summary["warnings"])


def test_a_reused_ticker_is_no_gain(market_data):
    result = backtest(
        next((market_data / "universe_1d").glob("LUNAUSDT*")), "hold", start="2022-05-12", end="2022-06-01"
    )
    assert result.summary["net_return"] < 0
    assert any("reused ticker" in warning for warning in result.warnings)


def test_a_real_crash_stays_a_loss():
    result = Backtest(Settings(), "hold").run([from_closes([30.0, 30, 30, 17.4, 17.4], "SOLUSDT", DAY)])
    assert result.summary["net_return"] == pytest.approx(17.4 / 30.1 * 0.999 - 1, abs=1e-4)
