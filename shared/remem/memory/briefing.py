"""Chooses the memories that a character is shown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from remem.contracts.memory import Briefing, BriefingRequest, Memory, Weights
from remem.memory.fresh_notes import NEWS, FreshNotes
from remem.memory.keyed_array import KeyedArray
from remem.memory.note_embeddings import NoteEmbeddings
from remem.memory.ranking import COLUMN_HEIGHT, ID_ROW, Ranking, column_of
from remem.memory.recall import Recall
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository
from remem.memory.views import memory_of, score_of
from remem.settings.reasoning import Character

_NEAREST_NOTES = 64

_Audience = tuple[str | None, str | None]
"""A symbol and a character. None stands for all."""


class Briefings:
    def __init__(self, repository: MemoryRepository, recall: Recall, note_embeddings: NoteEmbeddings) -> None:
        self._repository, self._layers = repository, repository.layers
        self._recall, self._note_embeddings = recall, note_embeddings
        self._notes = defaultdict[_Audience, KeyedArray](lambda: KeyedArray(COLUMN_HEIGHT, np.float64))
        self._fresh = FreshNotes(repository, note_embeddings)
        repository.watchers.append(self._notice)

    def brief(self, requests: list[BriefingRequest], as_of: int) -> list[Briefing]:
        if not requests:
            return []
        states = list(dict.fromkeys(tuple(request.state) for request in requests))
        recalled, briefings = self._recall.find(np.array(states), as_of), []
        episodes = [self._recall.relevancies(recalled, row) for row in range(len(states))]
        for request in requests:
            row = states.index(tuple(request.state))
            if request.impartial:  # by likeness alone, since importance comes of the shared debate's verdicts
                nearest = recalled.sample.ids[row, : request.per_layer].tolist()
                memories = [memory_of(self._recall.episode(key), self._layers, as_of) for key in nearest]
            else:
                memories = self._best(episodes[row] | self._candidate_notes(request, as_of), request, as_of)
            if request.with_news:
                memories = self._with_fresh_notes(memories, request, as_of)
            briefings.append(Briefing(precedents=recalled.precedents(row), memories=memories))
        return briefings

    def leading_notes(
        self, audiences: Iterable[_Audience], weights: Weights | Character, per_layer: int, as_of: int
    ) -> list[Record]:
        """Of those audiences' notes, the best by recency and importance."""
        columns = np.concatenate([self._notes[audience].values for audience in audiences], axis=1)
        places, records = Ranking(columns, as_of).best(weights, per_layer), self._repository.records
        return [records[int(columns.item(ID_ROW, place))] for place in places]

    def _best(
        self, relevancies: Mapping[Record, float], request: BriefingRequest, as_of: int
    ) -> list[Memory]:
        records, memories = list(relevancies), []
        columns = np.array([column_of(record, self._layers) for record in records]).reshape(-1, COLUMN_HEIGHT)
        ranking = Ranking(columns.T, as_of, np.array([*relevancies.values()]))
        for record in (records[place] for place in ranking.best(request.weights, request.per_layer)):
            recency, importance = self._layers.scores(record, as_of)
            score = score_of(recency, relevancies[record], importance, request.weights)
            memories.append(memory_of(record, self._layers, as_of, score))
        return memories

    def _with_fresh_notes(self, ranked: list[Memory], request: BriefingRequest, as_of: int) -> list[Memory]:
        """News is worth reading while it is new, whatever its rank."""
        fresh = self._fresh.news(request, as_of)
        if request.impartial:
            fresh += self._fresh.users_notes(request, as_of)
        kept = [memory for memory in ranked if memory.kind not in NEWS]
        return [*(memory_of(record, self._layers, as_of) for record in fresh), *kept]

    def _candidate_notes(self, request: BriefingRequest, as_of: int) -> dict[Record, float]:
        """Those that lead on recency and importance, and those nearest to the query, with their relevancy."""
        audiences = [(symbol, who) for symbol in (request.symbol, None) for who in (request.character, None)]
        notes = [
            note
            for audience in audiences
            for note in self.leading_notes([audience], request.weights, request.per_layer, as_of)
        ]
        query = self._note_embeddings.query(request.query, request.embedder)
        if query is None or self._note_embeddings.collection is None:
            return dict.fromkeys(notes, 0.0)
        found = self._note_embeddings.collection.nearest(query[None], _NEAREST_NOTES, as_of)
        nearest = [self._repository.records[key] for key in found.ids[0].tolist()]
        notes += [note for note in nearest if any(audience in audiences for audience in _audiences(note))]
        return {note: self._note_embeddings.relevancy(note.id, query) for note in notes}

    def _notice(self, record: Record) -> None:
        for audience in () if record.result else _audiences(record):
            if record.live:
                self._notes[audience].put([record.id], [column_of(record, self._layers)])
            else:
                self._notes[audience].discard(record.id)


def _audiences(record: Record) -> Iterator[_Audience]:
    return ((symbol, record.character) for symbol in record.symbols or (None,))
