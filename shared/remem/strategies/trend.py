"""The fast trend rule."""

from typing import Annotated

import numpy as np
from pydantic import Field

from remem.market.candles import Floats
from remem.market.state import COLUMN, REFERENCE_VOL, annual_vol
from remem.strategies.data import MarketData
from remem.strategies.signals import SignalStrategy, signal_rows


class Trend(SignalStrategy):
    """Long as far as the last week's return is positive, and less so when volatility is high.

    It ramps in over one deviation of return, so that a week near zero does not cause churn.
    """

    exposure: Annotated[float, Field(ge=0, le=1)] = 0.7
    """Held when the trend is clearly up, at the reference volatility. That is about half the time."""

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        states = data.states(symbol, rows)
        strength = np.clip(states[:, COLUMN["return_7d"]] + 0.25, 0, 1)
        sized = strength * self.exposure * REFERENCE_VOL / annual_vol(states)
        return signal_rows(np.minimum(sized, 1).round(4))
