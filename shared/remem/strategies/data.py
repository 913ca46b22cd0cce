"""All that is known of the market. A backtest has it from files, and the executor from the services."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from remem.contracts.reasoning import Advice
from remem.market.candles import COLUMNS, Candles, Floats
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.portfolio.steps import Listing


class MarketData(ABC):
    """It may hold bars that have not closed yet. Strategies get it through views that hide those."""

    timescale: Timescale

    @abstractmethod
    def listing(self, time: int) -> Listing:
        """The same object for as long as nothing in it changes."""

    @abstractmethod
    def candles(self, symbol: str) -> Candles:
        """Read-only."""

    @abstractmethod
    def daily(self, symbol: str) -> Candles:
        """Read-only, and back to listing where daily history was given."""

    @abstractmethod
    def resampled(self, symbol: str, interval: int) -> Candles:
        """Read-only."""

    @abstractmethod
    def states(self, symbol: str, rows: slice) -> Floats:
        """The market states after those of its candles. NaN where there is none."""

    @abstractmethod
    def recall(self, symbol: str, rows: slice) -> Floats:
        """What memory said of each of those states, in the order of `RECALL_FEATURES`."""

    @abstractmethod
    def advice(self, symbol: str) -> Sequence[Advice]:
        """Oldest first."""

    @abstractmethod
    def sentiment(self, time: int) -> float | None:
        """The latest Fear & Greed reading that was known by then."""

    @abstractmethod
    def policy(self) -> Policy | None: ...

    def row_of(self, symbol: str, time: int) -> slice | None:
        """Where the candle that closed at `time` is, if there is one."""
        opens, wanted = self.candles(symbol).open_time, time - self.timescale.interval
        row = int(opens.searchsorted(wanted))
        return slice(row, row + 1) if row < len(opens) and opens[row] == wanted else None


def sentiment_reading(text: str) -> float | None:
    """The value in the text of a `sentiment_item`."""
    return float(found[1]) if (found := re.search(r"stands at ([0-9]+) of 100", text)) else None


def read_only(candles: Candles) -> Candles:
    """A copy that a strategy cannot change, even by making its view of it writable again."""
    columns = (getattr(candles, name) for name in COLUMNS)
    frozen = (np.frombuffer(column.tobytes(), column.dtype) for column in columns)
    return Candles(candles.symbol, candles.interval, *frozen)
