"""Picks notes by age and relevancy alone: news for any debate, and a user's notes for a portfolio's."""

import heapq
from collections import defaultdict

from remem.contracts.memory import USERS_KINDS, BriefingRequest, Kind
from remem.memory.note_embeddings import NoteEmbeddings
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository

_HALF_LIFE_DAYS: dict[Kind, float] = {"headline": 0.25, "sentiment": 1, "note": 30, "trade": 7}
_STALE_AFTER_HALF_LIVES = 12
_SHORTLIST = 32


class FreshNotes:
    def __init__(self, repository: MemoryRepository, note_embeddings: NoteEmbeddings) -> None:
        self._layers, self._note_embeddings = repository.layers, note_embeddings
        self._live: dict[tuple[Kind, str | None], dict[int, Record]] = defaultdict(dict)
        """By kind and symbol. None is the whole market."""
        repository.watchers.append(self._notice)

    def news(self, request: BriefingRequest, as_of: int) -> list[Record]:
        """Headlines on the symbol, those on the whole market, and the latest sentiment."""
        return [
            *self._best("headline", request.symbol, request, as_of),
            *self._best("headline", None, request, as_of),
            *self._newest("sentiment", None, request.character, as_of)[:1],
        ]

    def users_notes(self, request: BriefingRequest, as_of: int) -> list[Record]:
        symbols = (request.symbol, None)
        return [
            note
            for kind in USERS_KINDS
            for symbol in symbols
            for note in self._best(kind, symbol, request, as_of)
        ]

    def _best(self, kind: Kind, symbol: str | None, request: BriefingRequest, as_of: int) -> list[Record]:
        """The score halves with each half-life, and relevancy can raise it by the character's weight."""
        query = self._note_embeddings.query(request.query, request.embedder)
        half_life = self._layers.days(_HALF_LIFE_DAYS[kind])

        def score(record: Record) -> float:
            relevancy = 0.0 if query is None else self._note_embeddings.relevancy(record.id, query)
            freshness: float = 0.5 ** ((as_of - record.known_at) / half_life)
            return freshness * (1 + request.weights.relevancy * relevancy)

        notes = self._newest(kind, symbol, request.character, as_of)
        return sorted(notes, key=score, reverse=True)[: request.per_layer]

    def _newest(self, kind: Kind, symbol: str | None, character: str, as_of: int) -> list[Record]:
        """Of those that this character may read. A user's note is never stale while it lasts."""
        since = as_of - self._layers.days(_STALE_AFTER_HALF_LIVES * _HALF_LIFE_DAYS[kind])
        known = (
            each
            for each in self._live[kind, symbol].values()
            if (since <= each.known_at or kind == "note")
            and each.known_at <= as_of
            and each.character in (None, character)
        )
        return heapq.nlargest(_SHORTLIST, known, key=lambda record: (record.known_at, record.text))

    def _notice(self, record: Record) -> None:
        if record.kind in _HALF_LIFE_DAYS:
            for symbol in record.symbols or (None,):
                if record.live:
                    self._live[record.kind, symbol][record.id] = record
                else:
                    self._live[record.kind, symbol].pop(record.id, None)
