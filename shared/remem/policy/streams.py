"""The policy's three inputs for one symbol."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.contracts.reasoning import Strategy
from remem.market.candles import Floats
from remem.market.tape import Tape


@dataclass(frozen=True, eq=False)
class Streams:
    tape: Tape
    recall: Floats
    """One row per bar, NaN where memory was not asked or knew too little."""
    strategies: list[Strategy]

    def between(self, start: int, end: int) -> Self:
        """The bars that open at or after `start` and before `end`, and the strategies that touch them."""
        rows = slice(*np.searchsorted(self.tape.candles.open_time, [start, end]).tolist())
        strategies = [each for each in self.strategies if each.expires_at > start and each.time <= end]
        return type(self)(self.tape[rows], self.recall[rows], strategies)


def streams_between(streams: Iterable[Streams], start: int, end: int) -> list[Streams]:
    """Without the symbols that have no bar in that time."""
    return [part for each in streams if len((part := each.between(start, end)).tape)]
