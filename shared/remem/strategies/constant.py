"""A fixed part of equity."""

from typing import Annotated

import numpy as np
from pydantic import Field

from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits


class Constant(SignalStrategy):
    """Equal parts that add up to `exposure`, kept within the band."""

    _traits = Traits(is_baseline=True, band="by default")

    exposure: Annotated[float, Field(ge=0, le=1)] = 0.35

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        return Signals(np.full(rows.stop - rows.start, self.exposure))
