"""A user's searches. They look at every live memory, so that no filter can starve the result."""

import heapq
from collections.abc import Iterable, Mapping

import numpy as np

from remem.contracts.memory import Memory, Search
from remem.market.candles import Floats
from remem.memory.bank import MemoryBank
from remem.memory.index.base import Vectors
from remem.memory.recall import likeness, state_vectors
from remem.memory.records import Record
from remem.memory.views import memory_of, score_of

_SHORTLIST = 20
"""A search scores the `_SHORTLIST * limit` most relevant memories in full."""


def by_text(
    bank: MemoryBank, search: Search, query: Vectors | None, by_words: Mapping[int, float], now: int
) -> list[Memory]:
    """Search notes by embedding. Where the query or a note has none, use its score in `by_words`."""

    def relevancy(note: Record) -> float:
        if query is not None and note.id in bank.note_embeddings.vectors:
            return bank.note_embeddings.relevancy(note.id, query)
        return by_words.get(note.id, 0.0)

    scored = ((note, relevancy(note)) for note in _matching(bank, search, now, episodes=False))
    return _best(bank, search, (pair for pair in scored if pair[1] > 0), now)


def by_state(bank: MemoryBank, search: Search, state: Floats, now: int) -> list[Memory]:
    if not (episodes := _matching(bank, search, now, episodes=True)):
        return []
    vectors = state_vectors(np.array([episode.state for episode in episodes]))
    squared = ((vectors - state_vectors(state[None])) ** 2).sum(axis=1)
    nearest = np.argsort(squared, kind="stable")[: _SHORTLIST * search.limit]
    return _best(bank, search, ((episodes[at], likeness(int(squared[at]))) for at in nearest), now)


def _matching(bank: MemoryBank, search: Search, now: int, *, episodes: bool) -> list[Record]:
    where = search.where
    return [
        record
        for record in bank.repository.records.values()
        if (record.result is not None) == episodes
        and record.live
        and record.known_at <= now
        and where.timescale in (None, "fast")
        and where.layer in (None, record.layer)
        and where.kind in (None, record.kind)
        and where.character in (None, record.character)
        and (where.symbol is None or where.symbol in record.symbols or not record.symbols)
    ]


def _best(bank: MemoryBank, search: Search, found: Iterable[tuple[Record, float]], now: int) -> list[Memory]:
    scored = []
    for record, relevancy in heapq.nlargest(_SHORTLIST * search.limit, found, key=lambda pair: pair[1]):
        recency, importance = bank.layers.scores(record, now)
        scored.append((score_of(recency, relevancy, importance, search.weights), record))
    scored.sort(key=lambda pair: (pair[0].total, pair[1].id), reverse=True)
    return [memory_of(record, bank.layers, now, score) for score, record in scored[: search.limit]]
