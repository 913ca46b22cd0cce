"""A fixed part of equity."""

from typing import Annotated

import numpy as np
from pydantic import Field

from remem.market.candles import Floats
from remem.strategies.data import MarketData
from remem.strategies.signals import SignalStrategy, signal_rows


class Constant(SignalStrategy):
    """Equal parts that add up to `exposure`, kept within the band."""

    exposure: Annotated[float, Field(ge=0, le=1)] = 0.35

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        return signal_rows(np.full(rows.stop - rows.start, self.exposure))
