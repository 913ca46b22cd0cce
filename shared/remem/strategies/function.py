"""A plain function as a strategy, for the Python API."""

import math
from collections.abc import Callable

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles
from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.times import iso

ExposureFunction = Callable[[Candles], float | None]
"""From one symbol's closed bars to the part of its share to hold. None leaves the position alone."""


class FunctionStrategy(SignalStrategy):
    def __init__(self, function: ExposureFunction) -> None:
        self._function = function

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        candles = context.data.candles(symbol)
        exposures = [self._exposure(candles[: row + 1]) for row in range(rows.start, rows.stop)]
        return Signals(np.array(exposures))

    def _exposure(self, closed: Candles) -> float:
        exposure = self._function(closed)
        if exposure is None or math.isnan(exposure):
            return math.nan
        if not 0 <= exposure <= 1:
            raise UserError(
                f"The strategy answered {exposure} for {closed.symbol} at {iso(closed.known_at[-1])}. "
                "Answer an exposure from 0 to 1, or None to leave the position alone. "
                "Shorts and leverage need a Strategy class."
            )
        return exposure
