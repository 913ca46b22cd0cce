"""The fast trend rule."""

from typing import Annotated

import numpy as np
from pydantic import Field

from remem.market.state import COLUMN, REFERENCE_VOL, annual_vol
from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits


class Trend(SignalStrategy):
    """Long as far as the last week's return is positive, and less so when volatility is high.

    It ramps in over one deviation of return, so that a week near zero does not cause churn.
    """

    _traits = Traits(is_baseline=True, band="by default")

    exposure: Annotated[float, Field(ge=0, le=1)] = 0.7
    """Held when the trend is clearly up, at the reference volatility. That is about half the time."""

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        states = context.data.states(symbol, rows)
        strength = np.clip(states[:, COLUMN["return_7d"]] + 0.25, 0, 1)
        sized = strength * self.exposure * REFERENCE_VOL / annual_vol(states)
        return Signals(np.minimum(sized, 1).round(4))
