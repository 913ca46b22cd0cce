"""The policy's three inputs for one symbol."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.contracts.reasoning import Advice
from remem.market.candles import Floats
from remem.market.frame import FeatureFrame


@dataclass(frozen=True, eq=False)
class PolicyInputs:
    frame: FeatureFrame
    recall: Floats
    """One row per bar, NaN where memory was not asked or knew too little."""
    advice: list[Advice]

    def between(self, start: int, end: int) -> Self:
        """The bars that open at or after `start` and before `end`, and the advice that touch them."""
        rows = slice(*np.searchsorted(self.frame.candles.open_time, [start, end]).tolist())
        advice = [each for each in self.advice if each.expires_at > start and each.time <= end]
        return type(self)(self.frame[rows], self.recall[rows], advice)


def inputs_between(streams: Iterable[PolicyInputs], start: int, end: int) -> list[PolicyInputs]:
    """Without the symbols that have no bar in that time."""
    return [part for each in streams if len((part := each.between(start, end)).frame)]
