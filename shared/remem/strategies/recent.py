"""The market as a running bot knows it: history so far, and what the services said of the latest bars."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, PrecedentSummary
from remem.contracts.reasoning import Advice
from remem.contracts.trial import Lean, Stream
from remem.market.candles import COLUMNS, Candles, Floats, Ints, period_start
from remem.market.daily import daily_bars
from remem.market.funding import Funding
from remem.market.panel import REMEMBERED
from remem.market.series import Series
from remem.market.slow import SlowFrame
from remem.market.state import FEATURES
from remem.market.timescale import Timescale
from remem.memory.slow.recall import no_recall
from remem.policy import Policy
from remem.portfolio.steps import Listing
from remem.strategies.data import MarketData, read_only
from remem.times import DAY

T = TypeVar("T")

_SERIES, _PANEL, _FUNDING = -1, -2, -3
"""In the keys of what has been sent, where bars have 0 and daily bars a day."""


class SlowPrecedents(NamedTuple):
    day: int
    """The close of the day that they are for."""
    found: PrecedentSummary


@dataclass(frozen=True)
class Latest:
    """What is known at the close of the latest bars, beside their prices."""

    time: int = 0
    listing: Listing = field(default_factory=lambda: Listing({}, frozenset()))
    states: dict[str, list[float]] = field(default_factory=dict)
    recall: dict[str, list[float]] = field(default_factory=dict)
    advice: dict[str, list[Advice]] = field(default_factory=dict)
    sentiment: float | None = None
    slow_precedents: dict[str, SlowPrecedents] = field(default_factory=dict)


@dataclass(frozen=True)
class MarketUpdate:
    """What one copy of the recent market tells another, which is in a strategy's own process."""

    candles: list[Candles]
    daily: list[Candles]
    latest: Latest
    watched: Collection[str]
    series: Mapping[str, Series]
    funding: Mapping[str, Funding]
    """Of both, those that have changed."""
    coins: list[str]
    panel_bars: list[Candles]


class RecentMarket(MarketData):
    def __init__(self, timescale: Timescale, bars_kept: int) -> None:
        self.timescale, self.bars_kept = timescale, bars_kept
        self.latest, self.watched, self.series = Latest(), (), {}
        self.fundings: dict[str, Funding] = {}
        self.checkpoint: Policy | None = None
        self._bars: dict[str, _GrowingCandles] = {}
        self.coins: list[str] = []
        """Of the forecast trial's latest round."""
        self.every_lean: Sequence[Lean] = ()
        self._panel_bars: dict[str, _GrowingCandles] = {}
        self._history: dict[str, Candles] = {}
        self._resampled: dict[str, dict[int, tuple[int, Candles]]] = defaultdict(dict)
        self._slow_frames: dict[str, SlowFrame] = {}

    def add(self, candles: Candles) -> None:
        """Bars that it has already are skipped."""
        if candles.symbol not in self._bars:
            self._bars[candles.symbol] = _GrowingCandles(candles[:0], self.bars_kept)
        if not self.last_close(candles.symbol):
            vars(self).pop("slow_since", None)
        self._bars[candles.symbol].append(candles.between(self.last_close(candles.symbol)))

    def add_daily(self, days: Candles) -> None:
        known = self._history.get(days.symbol)
        self._history[days.symbol] = read_only(known.filled_from(days) if known else days)
        self._resampled.pop(days.symbol, None)
        self._slow_frames.pop(days.symbol, None)
        vars(self).pop("slow_since", None)

    def add_panel_bars(self, candles: Candles) -> None:
        """They follow those that it has."""
        if candles.symbol not in self._panel_bars:
            self._panel_bars[candles.symbol] = _GrowingCandles(candles[:0], REMEMBERED // candles.interval)
        self._panel_bars[candles.symbol].append(candles)

    def last_close(self, symbol: str) -> int:
        """0 before its first bar."""
        opens = self.candles(symbol).open_time
        return int(opens[-1]) + self.timescale.interval if len(opens) else 0

    def update_for(self, sent: dict[tuple[str, int], Any], *, with_panel: bool = False) -> MarketUpdate:
        """All that is new. `sent` holds how far the receiver has got, and is brought up to date."""

        def unsent(series: Sequence[Candles], kind: int) -> list[Candles]:
            parts = [part for each in series if len(part := each.between(sent.get((each.symbol, kind))))]
            sent.update({(part.symbol, kind): int(part.known_at[-1]) for part in parts})
            return parts

        bars = [each.candles for each in self._bars.values()]
        days = unsent(list(self._history.values()), DAY)
        series, funding = _changed(self.series, sent, _SERIES), _changed(self.fundings, sent, _FUNDING)
        panel = unsent([each.candles for each in self._panel_bars.values()], _PANEL) if with_panel else []
        return MarketUpdate(
            unsent(bars, 0), days, self.latest, self.watched, series, funding, self.coins, panel
        )

    def take(self, update: MarketUpdate) -> None:
        for candles in update.candles:
            self.add(candles)
        for days in update.daily:
            self.add_daily(days)
        for candles in update.panel_bars:
            self.add_panel_bars(candles)
        self.latest, self.watched, self.coins = update.latest, update.watched, update.coins
        self.series = {**self.series, **update.series}
        self.fundings |= update.funding

    def listing(self, time: int) -> Listing:
        return self.latest.listing

    def symbols(self) -> list[str]:
        return [symbol for symbol in self._bars if symbol not in self.watched]

    def candles(self, symbol: str) -> Candles:
        bars = self._bars.get(symbol)
        return bars.candles if bars else Candles.from_rows(symbol, self.timescale.interval, [])

    def ticks(self, symbol: str, rows: slice) -> float:
        return float(self.latest.listing.instruments[symbol].tick)

    def daily(self, symbol: str) -> Candles:
        return self._history.get(symbol) or Candles.from_rows(symbol, DAY, [])

    def resampled(self, symbol: str, interval: int) -> Candles:
        """Made again only when another such bar has closed."""
        candles = self.candles(symbol)
        if interval == candles.interval != DAY:
            return candles
        closed = candles.between(end=int(period_start(np.array(self.latest.time), interval)))
        newest = int(closed.open_time[-1]) if len(closed) else 0
        if self._resampled[symbol].get(interval, (None,))[0] != newest:
            if interval % DAY == 0 and DAY % candles.interval == 0:
                # The exchange's own daily bar may come a little after midnight.
                closed = daily_bars([closed], [self.daily(symbol)])[symbol]
            self._resampled[symbol][interval] = newest, read_only(closed.resampled(interval))
        return self._resampled[symbol][interval][1]

    def funding(self, symbol: str) -> Funding:
        return self.fundings[symbol] if symbol in self.fundings else Funding.from_rows(symbol)

    def states(self, symbol: str, rows: slice) -> Floats:
        return np.array([self.latest.states.get(symbol) or [np.nan] * len(FEATURES)])

    def recall(self, symbol: str, rows: slice) -> Floats:
        return np.array([self.latest.recall.get(symbol) or [np.nan] * len(RECALL_FEATURES)])

    def slow_frame(self, symbol: str) -> SlowFrame:
        if symbol not in self._slow_frames:
            self._slow_frames[symbol] = SlowFrame.of(self.daily(symbol))
        return self._slow_frames[symbol]

    def slow_recall(self, symbol: str, days: Ints) -> Floats:
        features = no_recall(len(days))
        if latest := self.latest.slow_precedents.get(symbol):
            features[self.slow_frame(symbol).known_at[days] == latest.day] = latest.found.features
        return features

    def advice(self, symbol: str) -> Sequence[Advice]:
        return self.latest.advice.get(symbol, ())

    def sentiment(self, time: int) -> float | None:
        return self.latest.sentiment

    def panel(self, time: int) -> list[str]:
        return list(self.coins)

    def panel_bars(self, symbol: str, interval: int) -> Candles:
        if (bars := self._panel_bars.get(symbol)) is None:
            is_followed = symbol in self._bars and symbol not in self.coins
            return (
                self.resampled(symbol, interval) if is_followed else Candles.from_rows(symbol, interval, [])
            )
        return (
            bars.candles if interval == bars.candles.interval else read_only(bars.candles.resampled(interval))
        )

    def leans(self, hidden: Collection[Stream]) -> Sequence[Lean]:
        return [each for each in self.every_lean if each.hidden == sorted(hidden)]

    def policy(self) -> Policy | None:
        return self.checkpoint


def _changed(now: Mapping[str, T], sent: dict[tuple[str, int], Any], kind: int) -> dict[str, T]:
    changed = {name: each for name, each in now.items() if sent.get((name, kind)) is not each}
    sent.update({(name, kind): each for name, each in changed.items()})
    return changed


class _GrowingCandles:
    """Has room at its end, so that adding a bar does not copy all the others."""

    def __init__(self, empty: Candles, bars_kept: int) -> None:
        self.candles, self._room, self._bars_kept = empty, empty, bars_kept

    def append(self, new: Candles) -> None:
        size = len(self.candles)
        if size + len(new) > len(self._room):
            kept = self.candles[-self._bars_kept :]
            size, spare = len(kept), len(new) + len(kept) // 8 + 64
            columns = (np.pad(getattr(kept, name), (0, spare)) for name in COLUMNS)
            self._room = Candles(kept.symbol, kept.interval, *columns)
        for name in COLUMNS:
            getattr(self._room, name)[size : size + len(new)] = getattr(new, name)
        self.candles = self._room[: size + len(new)]
        for name in COLUMNS:
            getattr(self.candles, name).flags.writeable = False
