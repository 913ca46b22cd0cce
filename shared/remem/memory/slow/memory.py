"""Holds the slow episodes, and finds the nearest: through the index for a day, or in arrays for years."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from remem.contracts.memory import MemoryFilter, PrecedentSummary
from remem.errors import UserError
from remem.market.candles import Bools, Floats, Ints
from remem.market.slow import SLOW_HORIZON, SlowFrame
from remem.memory.collection import IndexEntry, VectorCollection
from remem.memory.index.arrays import nearest_known
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.index.cells import CellSearch
from remem.memory.records import LATEST_TIME, Record
from remem.memory.slow.episodes import SlowEpisodes
from remem.memory.slow.recall import WEIGHTS, no_recall, outcome_terms, slow_vectors, summarise
from remem.times import DAY

# An id is made of the day and of the symbol's number. So it does not depend on when the episode arrived,
# ties fall the same way live and in a backtest, and other memories keep the ids that they would have had.
_ID_OF_1970, _MOST_SYMBOLS = 5_000_000_000, 10_000
LOWEST_SLOW_ID = 3_000_000_000

_CITED = 8
_QUERIES_AT_ONCE = 8_192


class SlowMemory:
    """Episodes may be given ahead of time. Each question says what time it is."""

    def __init__(self, index: Index, neighbours: int) -> None:
        self.symbols: list[str] = []
        """In the order of their numbers."""
        self.ids: Ints = np.empty(0, dtype=np.int64)
        """Ascending, one for each of `episodes`."""
        self.episodes = SlowEpisodes.join([])
        self.collection = VectorCollection(index, "slow", len(WEIGHTS), self._vectors_of)
        self.watchers: list[Callable[[SlowEpisodes], None]] = []
        """Each is told of new episodes."""
        self._neighbours = neighbours
        self._vectors, self._terms = slow_vectors(self.episodes.states), outcome_terms(self.episodes.outcomes)
        self._answers: dict[tuple[int, bytes], PrecedentSummary | None] = {}

    def observe(self, frames: Iterable[SlowFrame]) -> None:
        self.add(SlowEpisodes.of_frames(frames))

    def add(self, episodes: SlowEpisodes) -> int:
        """Returns how many were new. A symbol has one episode a day, and the first stands."""
        ids, firsts = np.unique(self._ids_for(episodes), return_index=True)
        is_new = ~np.isin(ids, self.ids, assume_unique=True)
        ids, new = ids[is_new], episodes[firsts[is_new]]
        if len(new):
            self.ids, order = np.unique(np.concatenate([self.ids, ids]), return_index=True)
            self.episodes = SlowEpisodes.join([self.episodes, new])[order]
            self._vectors = slow_vectors(self.episodes.states)
            self._terms, self._answers = outcome_terms(self.episodes.outcomes), {}
            for point in map(IndexEntry, ids.tolist(), new.known_at.tolist()):
                self.collection.include(point, True)
            for watcher in self.watchers:
                watcher(new)
        return len(new)

    def get(self, memory_id: int) -> Record | None:
        row = int(self.ids.searchsorted(memory_id))
        held = row < len(self.ids) and self.ids[row] == memory_id
        return self.episodes.record(row, memory_id) if held else None

    def matching(self, where: MemoryFilter, now: int) -> Bools:
        fits = where.layer in (None, "long") and where.kind in (None, "episode")
        if not fits or where.character is not None or where.timescale not in (None, "slow"):
            return np.zeros(len(self.ids), dtype=bool)
        known = self.episodes.known_at <= now
        return known if where.symbol is None else known & (self.episodes.symbol == where.symbol)

    def precedents(self, state: Floats, as_of: int) -> PrecedentSummary | None:
        """Recall one state through the index. None while there are too few episodes."""
        if (question := (as_of, state.tobytes())) not in self._answers:
            self._answers = {key: answer for key, answer in self._answers.items() if key[0] >= as_of - DAY}
            self._answers[question] = self._search(state, as_of)
        return self._answers[question]

    def recall_block(self, states: Floats, as_of: Ints) -> Floats:
        """The features of `precedents` for many states, each at its own time. A row is NaN for None."""
        features = no_recall(len(states))
        known_at = self.episodes.known_at
        known_counts = np.sort(known_at).searchsorted(as_of, "right")
        rows = np.flatnonzero(~np.isnan(states[:, 0]) & (known_counts >= self._neighbours))
        rows = rows[np.argsort(as_of[rows], kind="stable")]
        spans = np.column_stack([known_at, np.full(len(known_at), LATEST_TIME)])
        cells = CellSearch(self._vectors, spans, self._neighbours)
        for first in range(0, len(rows), _QUERIES_AT_ONCE):
            part = rows[first : first + _QUERIES_AT_ONCE]
            queries, times = slow_vectors(states[part]), as_of[part]
            found = Neighbours(*np.empty((2, len(part), self._neighbours), dtype=np.int64))
            if len(left := cells.fill(found, queries, times, np.arange(len(part)))):
                found.ids[left], found.squared_distances[left] = nearest_known(
                    self._vectors, known_at, queries[left], times[left], self._neighbours
                )
            features[part] = summarise(self._terms, found)
        return features

    def _search(self, state: Floats, as_of: int) -> PrecedentSummary | None:
        found = self.collection.nearest(slow_vectors(state[None]), self._neighbours, as_of)
        if found.ids.shape[1] < self._neighbours:
            return None
        rows = self.ids.searchsorted(found.ids)
        features = summarise(self._terms, Neighbours(rows, found.squared_distances))
        return PrecedentSummary(
            features=features[0].tolist(), ids=self.ids[self._of_different_weeks(rows[0])].tolist()
        )

    def _of_different_weeks(self, rows: Ints) -> Ints:
        """The nearest few rows, one for each week: days of one week, in any coin, are mostly one event."""
        firsts = np.unique(self.episodes.time[rows] // SLOW_HORIZON, return_index=True)[1]
        return rows[np.sort(firsts)[:_CITED]]

    def _ids_for(self, episodes: SlowEpisodes) -> Ints:
        names, which = np.unique(episodes.symbol, return_inverse=True)
        symbols = list(dict.fromkeys([*self.symbols, *names.tolist()]))
        if len(symbols) > _MOST_SYMBOLS:
            raise UserError(f"Slow memory holds at most {_MOST_SYMBOLS:,} symbols. Give it fewer.")
        self.symbols = symbols
        numbers = np.array([symbols.index(name) for name in names.tolist()], dtype=np.int64)
        return _ID_OF_1970 + episodes.time // DAY * _MOST_SYMBOLS + numbers[which]

    def _vectors_of(self, points: Sequence[IndexEntry]) -> Vectors:
        return self._vectors[self.ids.searchsorted([point.id for point in points])]
