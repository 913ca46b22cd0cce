"""Slow episodes as a character or a user's search is shown them."""

import numpy as np

from remem.contracts.memory import Briefing, BriefingRequest, Matches, Memory, Search, Weights
from remem.market.candles import Floats
from remem.memory.layers import Layers
from remem.memory.recall import likeness, nearest_page
from remem.memory.records import Record
from remem.memory.slow.memory import SlowMemory
from remem.memory.slow.recall import slow_vectors
from remem.memory.views import BY_LIKENESS, matches_of, memory_of, score_of
from remem.times import DAY


class SlowBriefings:
    """They go by likeness alone: by recency, no character would ever hear of another year."""

    def __init__(self, memory: SlowMemory, layers: Layers) -> None:
        self._memory, self._layers = memory, layers

    def added_to(self, briefing: Briefing, request: BriefingRequest, now: int) -> Briefing:
        if request.slow_state is None:
            return briefing
        state, day = np.array(request.slow_state), now // DAY * DAY
        if (precedents := self._memory.precedents(state, day)) is None:
            return briefing
        weeks = self._scored(precedents.ids[: request.per_layer], state, request.weights, day)
        return briefing.model_copy(
            update={"slow_precedents": precedents, "memories": [*briefing.memories, *weeks]}
        )

    def search(self, search: Search, state: Floats, now: int) -> Matches:
        rows = np.flatnonzero(self._memory.matching(search.where, now))
        vectors = slow_vectors(self._memory.episodes.states[rows])
        nearest = [rows[at] for at, _ in nearest_page(vectors, slow_vectors(state[None]), search)]
        page = self._scored(self._memory.ids[nearest].tolist(), state, BY_LIKENESS, now)
        return matches_of(search, page, len(rows), now)

    def _scored(self, ids: list[int], state: Floats, weights: Weights, now: int) -> list[Memory]:
        memories = []
        for record in map(self._record, ids):
            recency, importance = self._layers.scores(record, now)
            relevancy = likeness(int(_squared_distances(np.array([record.state]), state)[0]))
            memories.append(
                memory_of(record, self._layers, now, score_of(recency, relevancy, importance, weights))
            )
        return memories

    def _record(self, memory_id: int) -> Record:
        return self._memory.episodes.record(int(self._memory.ids.searchsorted(memory_id)), memory_id)


def _squared_distances(states: Floats, state: Floats) -> Floats:
    return np.asarray(((slow_vectors(states) - slow_vectors(state[None])) ** 2).sum(axis=1))
