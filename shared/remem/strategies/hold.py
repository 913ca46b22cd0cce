"""Buy and hold."""

import numpy as np

from remem.market.candles import Floats
from remem.strategies.data import MarketData
from remem.strategies.signals import BuyAndHoldStrategy, signal_rows


class Hold(BuyAndHoldStrategy):
    """Equal parts of everything, rebalanced only when a symbol joins or leaves."""

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        return signal_rows(np.ones(rows.stop - rows.start))
