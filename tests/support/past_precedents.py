"""The precedents of past rounds by plain search in arrays, to hold the memory service against."""

from collections.abc import Iterable

from remem.contracts.memory import Memory, PrecedentSummary
from remem.market.panel import REMEMBERED, Rounds
from remem.memory.index.arrays import as_points, nearest_keys, partial_distances, unpacked
from remem.memory.layers import Layers
from remem.memory.relative.episodes import RelativeColumns
from remem.memory.relative.recall import FEWEST_EPISODES, NEIGHBOURS, relative_vectors
from remem.memory.relative.views import relative_detail


class PastPrecedents:
    def __init__(self, rounds: Rounds, layers: Layers) -> None:
        """`rounds` holds the history too."""
        self._rounds, self._layers, self._episodes = rounds, layers, RelativeColumns.of(rounds)
        self._points = as_points(relative_vectors(self._episodes.states)).T.copy()

    def recall(self, time: int) -> list[PrecedentSummary] | None:
        """What `MemoryApi.recall_relative` answers for the coins of the round that begins then."""
        gone, come = self._episodes.known_at.searchsorted([time - REMEMBERED, time], "right")
        if come - gone < FEWEST_EPISODES:
            return None
        asked = self._rounds.between(time, time + 1)
        queries = relative_vectors(asked.states[asked.members])
        partial = partial_distances(self._points[:, gone:come], queries)
        found = unpacked(nearest_keys(self._episodes.ids[gone:come], partial, queries, NEIGHBOURS))
        return [self._episodes.summary(rows) for rows in self._episodes.ids.searchsorted(found.ids)]

    def lookup(self, ids: Iterable[int], now: int) -> list[Memory]:
        """What `MemoryApi.lookup` answers at that time."""
        rows = (row for row in map(self._episodes.row_of, ids) if row is not None)
        return [relative_detail(self._episodes, row, self._layers, now).memory for row in rows]
