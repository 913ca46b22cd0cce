"""All that is known of the market. A backtest has it from files, and the executor from the services."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from remem.contracts.reasoning import Advice
from remem.contracts.trial import Lean, Stream
from remem.market.candles import COLUMNS, Candles, Floats, Ints
from remem.market.funding import Funding
from remem.market.series import Series
from remem.market.slow import HISTORY_NEEDED_DAYS, SlowFrame
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.portfolio.steps import Listing
from remem.times import NEVER


class MarketData(ABC):
    """It may hold bars that have not closed yet. Strategies get it through views that hide those."""

    timescale: Timescale
    watched: Collection[str]
    """Symbols with candles, states and a slow frame, but no listing, recall or advice."""
    series: Mapping[str, Series]
    """The user's own, by name."""

    @abstractmethod
    def listing(self, time: int) -> Listing:
        """The same object for as long as nothing in it changes."""

    @abstractmethod
    def symbols(self) -> list[str]:
        """All but the watched that it has candles of, whether or not they are listed yet."""

    @abstractmethod
    def candles(self, symbol: str) -> Candles:
        """Read-only."""

    @abstractmethod
    def ticks(self, symbol: str, rows: slice) -> Floats | float:
        """The least step of the price on those of its candles."""

    @abstractmethod
    def daily(self, symbol: str) -> Candles:
        """Read-only, and back to listing where daily history was given."""

    @abstractmethod
    def resampled(self, symbol: str, interval: int) -> Candles:
        """Read-only."""

    @abstractmethod
    def funding(self, symbol: str) -> Funding:
        """The settlements that a position in it is charged. On spot there are none."""

    @abstractmethod
    def states(self, symbol: str, rows: slice) -> Floats:
        """The market states after those of its candles. NaN where there is none."""

    @abstractmethod
    def recall(self, symbol: str, rows: slice) -> Floats:
        """What memory said of each of those states, in the order of `RECALL_FEATURES`."""

    @abstractmethod
    def slow_frame(self, symbol: str) -> SlowFrame: ...

    @abstractmethod
    def slow_recall(self, symbol: str, days: Ints) -> Floats:
        """What memory said of those rows of its slow frame, in the order of `SLOW_RECALL_FEATURES`."""

    @abstractmethod
    def advice(self, symbol: str) -> Sequence[Advice]:
        """Oldest first."""

    @abstractmethod
    def sentiment(self, time: int) -> float | None:
        """The latest Fear & Greed reading that was known by then."""

    @abstractmethod
    def policy(self) -> Policy | None: ...

    def panel(self, time: int) -> list[str]:
        """The coins of the forecast trial's latest round by that time."""
        return []

    def panel_bars(self, symbol: str, interval: int) -> Candles:
        """Read-only, and of an hour or longer."""
        return self.resampled(symbol, interval)

    def round_times(self) -> Sequence[int]:
        """When each round of a backtest begins."""
        return ()

    def leans(self, hidden: Collection[Stream]) -> Sequence[Lean]:
        """Of the network without those streams. Oldest first."""
        return ()

    def preparing(self) -> AbstractContextManager[None]:
        """Work for many bars at once is done within this. Its time does not count against a strategy."""
        return nullcontext()

    @cached_property
    def kept(self) -> dict[object, tuple[object, object]]:
        """Where a built-in strategy keeps a result, with the inputs for which it holds."""
        return {}

    @cached_property
    def slow_since(self) -> int:
        """From when a symbol that has begun to trade has a year of daily bars. The hybrid needs that."""
        times = [NEVER]
        for symbol in self.symbols():
            bars, days = self.candles(symbol), self.daily(symbol)
            if len(bars) and len(days) >= HISTORY_NEEDED_DAYS:
                times.append(max(bars[:1].known_at[0], days.known_at[HISTORY_NEEDED_DAYS - 1]))
        return int(min(times))

    def close_times(self, symbol: str, rows: slice) -> Ints:
        return self.candles(symbol).open_time[rows] + self.timescale.interval

    def advice_for(self, symbol: str, times: Ints) -> Sequence[Advice]:
        """At least that which is in force at those times, which are in order."""
        return self.advice(symbol)

    def row_of(self, symbol: str, time: int) -> slice | None:
        """Where the candle that closed at `time` is, if there is one."""
        opens, wanted = self.candles(symbol).open_time, time - self.timescale.interval
        row = int(opens.searchsorted(wanted))
        return slice(row, row + 1) if row < len(opens) and opens[row] == wanted else None


def share_of(listing: Listing) -> float:
    """Each traded symbol's equal part of equity."""
    return 1 / max(len(listing.symbols), 1)


def sentiment_reading(text: str) -> float | None:
    """The value in the text of a `sentiment_item`."""
    return float(found[1]) if (found := re.search(r"stands at ([0-9]+) of 100", text)) else None


def read_only(candles: Candles) -> Candles:
    """A copy that a strategy cannot change, even by making its view of it writable again."""
    columns = (getattr(candles, name) for name in COLUMNS)
    frozen = (np.frombuffer(column.tobytes(), column.dtype) for column in columns)
    return Candles(candles.symbol, candles.interval, *frozen)
