"""The prices and costs from which a backtest's yardstick is worked out."""

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.daily import redenominations
from remem.portfolio.broker import one_way_cost_bps
from remem.scoring.curves import Curve
from remem.scoring.yardstick import PriceGrid, Yardstick, funding_rates
from remem_lab.backtest.run import Run


def price_grid(run: Run) -> PriceGrid:
    """Of that run's bars and costs, whatever it did."""
    grid, listings, broker = run.grid, run.listings, run.rules.broker
    rates = [
        one_way_cost_bps(broker, rules.tick_sizes, candles.close) / 10_000
        for candles, rules in zip(grid.market, listings.instruments, strict=True)
    ]
    closes = grid.gather([*map(in_one_denomination, grid.market)])
    funding = funding_rates(grid.times, map(run.charged_funding, grid.symbols)) if run.is_margin else None
    return PriceGrid(grid.times, closes, listings.traded, grid.gather(rates), funding)


def curve_beside(run: Run, constant: Yardstick) -> Curve:
    grid = run.grid
    if not run.is_margin:
        return constant.curve(grid.times, grid.interval)
    return constant.margin_curve(grid.times, grid.interval, float(run.rules.broker.fee_bps) / 10_000)


def in_one_denomination(candles: Candles) -> Floats:
    """The closes, without the jumps that would be gains. As in a portfolio, a fall stays a loss."""
    rows, jumps = redenominations(candles), np.ones(len(candles))
    jumps[rows] = np.maximum(candles.open[rows] / candles.close[rows - 1], 1)
    return candles.close / np.cumprod(jumps)
