"""The prices and costs from which a backtest's yardstick is worked out."""

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.daily import redenominations
from remem.portfolio.broker import one_way_cost_bps
from remem.scoring.yardstick import PriceGrid
from remem.settings.trading import BrokerSettings
from remem_lab.backtest.bar_grid import BarGrid
from remem_lab.backtest.listings import ListingHistory


def price_grid(grid: BarGrid, listings: ListingHistory, broker: BrokerSettings) -> PriceGrid:
    rates = [
        one_way_cost_bps(broker, rules.tick_sizes, candles.close) / 10_000
        for candles, rules in zip(grid.market, listings.instruments, strict=True)
    ]
    closes = grid.gather([*map(in_one_denomination, grid.market)])
    return PriceGrid(grid.times, closes, listings.traded, grid.gather(rates))


def in_one_denomination(candles: Candles) -> Floats:
    """The closes, without the jumps that would be gains. As in a portfolio, a fall stays a loss."""
    rows, jumps = redenominations(candles), np.ones(len(candles))
    jumps[rows] = np.maximum(candles.open[rows] / candles.close[rows - 1], 1)
    return candles.close / np.cumprod(jumps)
