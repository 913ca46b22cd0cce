"""A lockstep replay trades as a backtest of the same files does."""

from dataclasses import replace

import numpy as np
import pytest

from remem.contracts.executor import TradeFilter
from remem.market.instruments import InstrumentHistory
from remem.times import DAY, HOUR
from remem_lab.backtest.backtesting import Backtest
from remem_simulator import Simulator, prepare
from tests.support.feeds import portfolios, replayed
from tests.support.markets import START, from_closes, random_walk

pytestmark = pytest.mark.slow

INTERVAL = 4 * HOUR
LIVE = START + 10 * DAY
MOMENTUM = """
from remem.strategies import Strategy

class Momentum(Strategy):
    every = "1d"

    def targets(self, market, portfolio):
        closes = {symbol: market.bars(symbol, "1d").close for symbol in market.symbols}
        return {symbol: 0.25 if c[-1] > c[-30:].mean() else 0.05 for symbol, c in closes.items() if len(c)}
"""


def coin(symbol, first_day, last_day):
    bars, start = 6 * (last_day - first_day), START + first_day * DAY
    return random_walk(bars, len(symbol) + first_day + last_day, symbol, INTERVAL, start)


async def test_fills_are_equal_with_changing_rules_a_late_listing_an_early_end_and_history(tmp_path):
    climber = from_closes((7 * 1.02 ** np.arange(150)).round(3), "UPUSDT", INTERVAL)
    climber = replace(climber, volume=climber.volume * 1e6)
    assert InstrumentHistory(climber).changes[-1] > LIVE
    files = [coin("BTCUSDT", 0, 25), coin("NEWUSDT", 14, 25), coin("OLDUSDT", 0, 13), climber]
    history = [random_walk(90, 5, symbol, DAY, START - 90 * DAY) for symbol in ("BTCUSDT", "XRPUSDT")]
    scenario = prepare(files, live_from=LIVE, history=history)
    (tmp_path / "momentum.py").write_text(MOMENTUM)
    strategies = {"main": str(tmp_path / "momentum.py"), "constant": "constant", "hold": "hold"}
    values = {"market.interval": "4h"} | portfolios(**strategies)

    simulator = Simulator(scenario)
    async with replayed(simulator, tmp_path / "home", scenario.symbols, values) as bot:
        for name in strategies:
            fills = (await bot.executor.fills(TradeFilter(portfolio=name), 1000, None)).items[::-1]
            backtest = replace(Backtest.of_portfolio(bot.settings, name), start=LIVE, history=history)
            columns = ("symbol", "side", "quantity", "price", "fee")
            written = [tuple(fill.model_dump(mode="json")[column] for column in columns) for fill in fills]
            assert written == backtest.run(files).exact_fills.select(columns).rows()
            assert {("NEWUSDT", "BUY"), ("OLDUSDT", "SELL")} <= {row[:2] for row in written}
