"""A user's searches. They look at every live memory, so that no filter can starve the result."""

from collections.abc import Mapping

from remem.contracts.memory import Matches, Memory, Search, Weights
from remem.market.candles import Floats
from remem.memory.bank import MemoryBank
from remem.memory.index.base import Vectors
from remem.memory.recall import episode_vectors, likeness, nearest_page, state_vectors
from remem.memory.records import Record
from remem.memory.views import BY_LIKENESS, matches_of, score_of, total_of, whole_memory_of


def by_text(
    bank: MemoryBank, search: Search, query: Vectors | None, by_words: Mapping[int, float], now: int
) -> Matches:
    """Search notes by embedding. Where the query or a note has none, use its score in `by_words`.

    A long note is one match, as relevant as its best passage.
    """
    records, embeddings = bank.repository.records, bank.note_embeddings
    found: dict[Record, float] = {}
    for passage in _matching(bank, search, now, episodes=False):
        is_embedded = passage.id in embeddings.vectors
        relevancy = (
            embeddings.relevancy(passage.id, query)
            if query is not None and is_embedded
            else by_words.get(passage.id, 0.0)
        )
        if relevancy > found.get(note := records[passage.part_of or passage.id], 0.0):
            found[note] = relevancy

    def rank(note: Record) -> tuple[float, int]:
        recency, importance = bank.layers.scores(note, now)
        return total_of(recency, found[note], importance, search.weights), note.id

    notes = sorted(found, key=rank, reverse=True)[search.skip : search.skip + search.limit]
    page = [_scored(bank, note, found[note], search.weights, now) for note in notes]
    return matches_of(search, page, len(found), now)


def by_state(bank: MemoryBank, search: Search, state: Floats, now: int) -> Matches:
    episodes = _matching(bank, search, now, episodes=True)
    page = [
        _scored(bank, episodes[row], likeness(squared), BY_LIKENESS, now)
        for row, squared in nearest_page(episode_vectors(episodes), state_vectors(state[None]), search)
    ]
    return matches_of(search, page, len(episodes), now)


def _matching(bank: MemoryBank, search: Search, now: int, *, episodes: bool) -> list[Record]:
    """An episode that Refine has hidden since `now` still counts, as it did then."""
    where = search.where
    return [
        record
        for record in bank.repository.records.values()
        if (record.result is not None) == episodes
        and (record.ended_at is None or now < record.ended_at)
        and record.known_at <= now
        and where.timescale in (None, "fast")
        and where.layer in (None, record.layer)
        and where.kind in (None, record.kind)
        and where.character in (None, record.character)
        and (where.symbol is None or where.symbol in record.symbols or not record.symbols)
    ]


def _scored(bank: MemoryBank, record: Record, relevancy: float, weights: Weights, now: int) -> Memory:
    recency, importance = bank.layers.scores(record, now)
    return whole_memory_of(record, bank.layers, now, score_of(recency, relevancy, importance, weights))
