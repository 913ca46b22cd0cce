"""Buy and hold."""

import numpy as np

from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits


class Hold(SignalStrategy):
    """Equal parts of everything, rebalanced only when a symbol joins or leaves."""

    _traits = Traits(is_baseline=True, band="never")
    _changes_in_full = True

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        return Signals(np.ones(rows.stop - rows.start))
