"""Ranks memories for a character: recency, relevancy and importance, weighted, within each layer."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from remem.contracts.memory import Briefing, BriefingRequest, Layer, Memory, Score
from remem.memory.fresh_notes import NEWS, FreshNotes
from remem.memory.keyed_array import KeyedArray
from remem.memory.layers import FULL_IMPORTANCE, LAYERS
from remem.memory.note_embeddings import NoteEmbeddings
from remem.memory.recall import Recall, likeness
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository
from remem.memory.views import memory_of, score_of

_NEAREST_NOTES = 64
_FEW = 12

_Audience = tuple[str | None, str | None]
"""A symbol and a character. None stands for all."""
Candidate = tuple[Record, float, float, float]
"""With its recency, relevancy and importance."""


class Briefings:
    def __init__(self, repository: MemoryRepository, recall: Recall, note_embeddings: NoteEmbeddings) -> None:
        self._repository, self._recall, self._note_embeddings = repository, recall, note_embeddings
        self._notes: dict[tuple[_Audience, Layer], KeyedArray] = defaultdict(
            lambda: KeyedArray(6, np.float64)
        )
        self._leaders: dict[tuple[object, ...], list[Candidate]] = {}
        self._views: dict[int, Memory] = {}
        self._leaders_at = 0
        self._fresh = FreshNotes(repository, note_embeddings)
        repository.watchers.append(self._notice)

    def brief(self, requests: list[BriefingRequest], as_of: int) -> list[Briefing]:
        if not requests:
            return []
        if as_of != self._leaders_at:
            self._leaders, self._views, self._leaders_at = {}, {}, as_of
        states = list(dict.fromkeys(tuple(request.state) for request in requests))
        recalled = self._recall.find(np.array(states), as_of)
        rows = {state: row for row, state in enumerate(states)}
        precedents = [recalled.precedents(row) for row in rows.values()]
        episodes: dict[int, list[Candidate]] = {}
        briefings = []
        for request in requests:
            row = rows[tuple(request.state)]
            if request.impartial:
                memories = self._nearest(recalled.sample.ids[row].tolist(), request, as_of)
            else:
                if row not in episodes:
                    episodes[row] = self._episodes(recalled.distances(row), as_of)
                memories = self._best(episodes[row] + self._candidate_notes(request, as_of), request, as_of)
            if request.scores:
                memories = self._with_fresh_notes(memories, request, as_of)
            briefings.append(Briefing(precedents=precedents[row], memories=memories))
        return briefings

    def _nearest(self, sample: list[int], request: BriefingRequest, as_of: int) -> list[Memory]:
        """Episodes by likeness alone, since their importance comes of the shared debate's verdicts."""
        return [self._view(self._repository.records[key], None, as_of) for key in sample[: request.per_layer]]

    def _with_fresh_notes(self, ranked: list[Memory], request: BriefingRequest, as_of: int) -> list[Memory]:
        """News is worth reading while it is new, whatever its rank. The rules read none."""
        fresh = self._fresh.news(request, as_of)
        if request.impartial:
            fresh += self._fresh.users_notes(request, as_of)
        kept = [memory for memory in ranked if memory.kind not in NEWS]
        return [*(self._view(record, None, as_of) for record in fresh), *kept]

    def _best(self, candidates: list[Candidate], request: BriefingRequest, as_of: int) -> list[Memory]:
        """Of two equal scores, the newer memory's wins.

        Episodes, shared notes and the character's own are ranked apart. Their relevancies are on
        different scales, and together the episodes would crowd out every headline.
        """
        weights = request.weights
        a, b, c = weights.recency, weights.relevancy, weights.importance / FULL_IMPORTANCE
        candidates.sort(key=lambda it: (a * it[1] + b * it[2] + c * it[3], it[0].id), reverse=True)
        chosen: dict[Layer, list[Memory]] = {layer: [] for layer in LAYERS}
        taken: dict[tuple[object, ...], int] = defaultdict(int)
        for record, recency, relevancy, importance in candidates:
            if taken[family := (record.layer, record.result is None, record.character)] < request.per_layer:
                taken[family] += 1
                score = score_of(recency, relevancy, importance, weights) if request.scores else None
                chosen[record.layer].append(self._view(record, score, as_of))
        return [memory for layer in chosen.values() for memory in layer]

    def _view(self, record: Record, score: Score | None, as_of: int) -> Memory:
        if score:
            return memory_of(record, self._repository.layers, as_of, score)
        if record.id not in self._views:
            self._views[record.id] = memory_of(record, self._repository.layers, as_of)
        return self._views[record.id]

    def _episodes(self, distances: dict[int, int], as_of: int) -> list[Candidate]:
        records = self._repository.records
        return [
            self._candidate(records[key], likeness(squared), as_of)
            for key, squared in distances.items()
            if records[key].live
        ]

    def _candidate_notes(self, request: BriefingRequest, as_of: int) -> list[Candidate]:
        """Those that lead on recency and importance, and those nearest to the query."""
        audiences = [(symbol, who) for symbol in (request.symbol, None) for who in (request.character, None)]
        leaders = [note for audience in audiences for note in self._leading(audience, request, as_of)]
        query = self._note_embeddings.query(request.query, request.embedder)
        if query is None or self._note_embeddings.collection is None:
            return leaders
        notes = {note[0].id: note[0] for note in leaders}
        for key in (
            self._note_embeddings.collection.nearest(query[None], _NEAREST_NOTES, as_of).ids[0].tolist()
        ):
            record = self._repository.records[key]
            if any(audience in audiences for audience in _audiences(record)):
                notes[key] = record
        return [
            self._candidate(record, self._note_embeddings.relevancy(key, query), as_of)
            for key, record in notes.items()
        ]

    def _leading(self, audience: _Audience, request: BriefingRequest, as_of: int) -> list[Candidate]:
        weights = request.weights
        question = (audience, weights.recency, weights.importance, request.per_layer)
        if question not in self._leaders:
            records = (
                self._repository.records[key]
                for layer in LAYERS
                if (table := self._notes.get((audience, layer)))
                for key in _top(table, request, as_of)
            )
            self._leaders[question] = [
                self._candidate(record, 0.0, as_of) for record in records if record.known_at <= as_of
            ]
        return self._leaders[question]

    def _candidate(self, record: Record, relevancy: float, as_of: int) -> Candidate:
        recency, importance = self._repository.layers.scores(record, as_of)
        return record, recency, relevancy, importance

    def _notice(self, record: Record) -> None:
        self._views.pop(record.id, None)
        if record.result:
            return
        self._leaders.clear()
        rates = self._repository.layers.rates(record)
        column = (record.recency, record.importance, -rates[0], -rates[1], record.since, record.known_at)
        for audience in _audiences(record):
            for layer in LAYERS:
                if record.live and layer == record.layer:
                    self._notes[audience, layer].put([record.id], [column])
                elif table := self._notes.get((audience, layer)):
                    table.discard(record.id)


def _audiences(record: Record) -> Iterator[_Audience]:
    return ((symbol, record.character) for symbol in record.symbols or (None,))


def _top(table: KeyedArray, request: BriefingRequest, as_of: int) -> list[int]:
    """`Layers.scores` on a whole table at once, to shortlist its notes."""
    if len(table) <= max(_FEW, request.per_layer):
        return list(table.ids.tolist())
    values, weights = table.values, request.weights
    recency, importance = values[:2] * np.exp(values[2:4] * np.maximum(as_of - values[4], 0))
    totals = weights.recency * recency + weights.importance / FULL_IMPORTANCE * importance
    totals[values[5] > as_of] = -np.inf
    count = max(1, request.per_layer)
    shortlist = np.flatnonzero(totals >= np.partition(totals, -count)[-count])
    if len(shortlist) > count:
        shortlist = shortlist[np.lexsort((table.ids[shortlist], totals[shortlist]))[-count:]]
    return list(table.ids[shortlist].tolist())
