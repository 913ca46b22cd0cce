"""The market as a backtest knows it. What takes time is worked out only once a strategy asks for it."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Self

import numpy as np

from remem.contracts.memory import Note
from remem.contracts.reasoning import Advice
from remem.contracts.trial import Lean, Stream
from remem.market.candles import Candles, Floats, Ints
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.funding import Funding
from remem.market.series import Series
from remem.market.slow import SlowFrame
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.policy.history import PolicyInputs
from remem.policy.slow.history import SlowHistory
from remem.portfolio.steps import Listing
from remem.strategies.data import MarketData, read_only, sentiment_reading
from remem.times import DAY
from remem.trial.past import PastTrial
from remem_lab.backtest import periods
from remem_lab.backtest.bar_grid import BarGrid
from remem_lab.backtest.listings import ListingHistory, Universe

Replay = Callable[[Sequence[FeatureFrame]], Sequence[PolicyInputs]]
"""Gives what memory and the debate said of those bars."""


class PastMarket(MarketData):
    """Any number of simulations can share one."""

    def __init__(
        self,
        market: Sequence[Candles],
        start: int,
        replay: Replay,
        slow: SlowHistory,
        *,
        notes: Sequence[Note] = (),
        universe: Universe | None = None,
        watched: Sequence[Candles] = (),
        series: Mapping[str, Series] | None = None,
        funding: Mapping[str, Funding] | None = None,
        open_trial: Callable[[], PastTrial | None] = lambda: None,
    ) -> None:
        """Bars that open before `start` are known, but not traded. `funding` is None on spot."""
        self.timescale = Timescale(market[0].interval)
        self._candles = {candles.symbol: read_only(candles) for candles in market}
        self.grid = BarGrid(list(self._candles.values()), start)
        self._traded, self.watched = list(self._candles), frozenset(candles.symbol for candles in watched)
        self._candles |= {candles.symbol: read_only(candles) for candles in watched}
        self.listings = ListingHistory(self.grid, universe)
        self.series, self.is_preparing = series or {}, False
        self._replay, self.slow = replay, slow
        self._sentiment = sorted(
            (note.known_at or 0, note.text) for note in notes if note.kind == "sentiment"
        )
        self._policy: Policy | None = None
        self.open_trial, self._trial = open_trial, list[PastTrial | None]()
        self._resampled: dict[tuple[str, int], Candles] = {}
        self.recorded_funding, self._funding = funding, dict[str, Funding]()
        self._frames: dict[str, FeatureFrame] = {}
        self._watched_days: dict[str, SlowFrame] = {}
        self._inputs: dict[str, PolicyInputs] = {}
        self._recalled_for: BarGrid | None = None

    @classmethod
    def of_inputs(
        cls,
        inputs: Sequence[PolicyInputs],
        start: int,
        slow: SlowHistory,
        universe: Universe | None,
        funding: Mapping[str, Funding] | None,
    ) -> Self:
        """Build one from inputs for which memory and the debate have been replayed already."""
        data = cls(
            [each.frame.candles for each in inputs],
            start,
            lambda _: inputs,
            slow,
            universe=universe,
            funding=funding,
        )
        data._frames.update({each.frame.symbol: each.frame for each in inputs})
        return data

    def with_policy(self, policy: Policy | None) -> Self:
        """Return a copy with that policy, which shares this one's caches."""
        other = copy.copy(self)
        other._policy = policy
        return other

    def window(self, start: int, end: int) -> Self:
        """To trade only the bars that open from `start` and before `end`. What is worked out stays shared."""
        other = copy.copy(self)
        other.grid = BarGrid(periods.between(self.grid.market, end=end), start)
        other.listings = ListingHistory(other.grid, self.listings.universe)
        return other

    def frames(self) -> list[FeatureFrame]:
        return [*map(self._frame, self._traded)]

    def listing(self, time: int) -> Listing:
        return self.listings.at(time)

    def symbols(self) -> list[str]:
        return list(self._traded)

    def candles(self, symbol: str) -> Candles:
        return self._candles[symbol]

    def ticks(self, symbol: str, rows: slice) -> Floats:
        return self.listings.instruments[self.grid.symbols.index(symbol)].tick_sizes[rows]

    def daily(self, symbol: str) -> Candles:
        if (symbol, DAY) not in self._resampled:
            days = self.slow.daily.get(symbol) or Candles.from_rows(symbol, DAY, [])
            if symbol in self.watched:
                days = daily_bars([self._candles[symbol]], [days])[symbol]
            self._resampled[symbol, DAY] = read_only(days)
        return self._resampled[symbol, DAY]

    def resampled(self, symbol: str, interval: int) -> Candles:
        if (symbol, interval) not in self._resampled:
            of_days = interval % DAY == 0 and DAY % self.timescale.interval == 0
            source = self.daily(symbol) if of_days else self._candles[symbol]
            same = interval == source.interval
            self._resampled[symbol, interval] = source if same else read_only(source.resampled(interval))
        return self._resampled[symbol, interval]

    def funding(self, symbol: str) -> Funding:
        if symbol not in self._funding:
            known = (self.recorded_funding or {}).get(symbol) or Funding.from_rows(symbol)
            is_spot = self.recorded_funding is None
            self._funding[symbol] = known if is_spot else known.completed_by(self._candles[symbol])
        return self._funding[symbol]

    def states(self, symbol: str, rows: slice) -> Floats:
        return self._frame(symbol).states[rows]

    def recall(self, symbol: str, rows: slice) -> Floats:
        return self._replayed(symbol).recall[rows]

    def slow_frame(self, symbol: str) -> SlowFrame:
        if symbol not in self.watched:
            return self.slow.frames.get(symbol) or SlowFrame.of(self.daily(symbol))
        if symbol not in self._watched_days:
            self._watched_days[symbol] = SlowFrame.of(self.daily(symbol))
        return self._watched_days[symbol]

    def slow_recall(self, symbol: str, days: Ints) -> Floats:
        if self._recalled_for is not self.grid:  # all symbols in one block, which is much quicker
            with self.preparing():
                self.slow.recall(self._traded_days())
            self._recalled_for = self.grid
        return self.slow.recall(self.slow.first_rows[symbol] + days)

    def advice(self, symbol: str) -> Sequence[Advice]:
        return self._replayed(symbol).advice

    def advice_for(self, symbol: str, times: Ints) -> Sequence[Advice]:
        advice, key = self.advice(symbol), attrgetter("effective_at")
        first, end = (bisect_right(advice, int(time), key=key) for time in (times[0], times[-1]))
        return advice[max(first - 1, 0) : end]

    def sentiment(self, time: int) -> float | None:
        known = bisect_right(self._sentiment, time, key=lambda reading: reading[0])
        return sentiment_reading(self._sentiment[known - 1][1]) if known else None

    @property
    def trial(self) -> PastTrial | None:
        """None with too few coins. It is opened once for all copies."""
        if not self._trial:
            with self.preparing():
                self._trial.append(self.open_trial())
        return self._trial[0]

    def panel(self, time: int) -> list[str]:
        return self.trial.rounds.coins_at(time) if self.trial else []

    def round_times(self) -> Sequence[int]:
        first, last = self.grid.times[[0, -1]].tolist()
        return self.trial.rounds.between(first, last + 1).times.tolist() if self.trial else ()

    def leans(self, hidden: Collection[Stream]) -> Sequence[Lean]:
        return self.trial.leans(hidden) if self.trial else ()

    def policy(self) -> Policy | None:
        return self._policy

    @contextmanager
    def preparing(self) -> Iterator[None]:
        self.is_preparing = True
        try:
            yield
        finally:
            self.is_preparing = False

    def _frame(self, symbol: str) -> FeatureFrame:
        if symbol not in self._frames:
            self._frames[symbol] = FeatureFrame.of(self._candles[symbol])
        return self._frames[symbol]

    def _replayed(self, symbol: str) -> PolicyInputs:
        if not self._inputs:
            with self.preparing():
                inputs = self._replay(self.frames())
            self._inputs.update({each.frame.symbol: each for each in inputs})
        return self._inputs[symbol]

    def _traded_days(self) -> Ints:
        """The rows of the slow history that are in force while their symbols are traded."""
        rows = []
        for symbol, traded in zip(self.grid.symbols, self.listings.traded.T, strict=True):
            days = self.slow_frame(symbol).rows_at(self.grid.times[traded])
            rows.append(self.slow.first_rows.get(symbol, 0) + np.unique(days[days >= 0]))
        return np.concatenate(rows)
