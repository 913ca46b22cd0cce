"""Chooses the memories that a character is shown."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cache, partial
from itertools import repeat

import numpy as np

from remem.contracts.memory import NEWS_KINDS, Briefing, BriefingRequest, Memory, Weights
from remem.memory.fresh_notes import FreshNotes
from remem.memory.note_embeddings import NoteEmbeddings
from remem.memory.ranking import Candidate, best, candidate_of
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
        self._notes = defaultdict[_Audience, dict[int, Candidate]](dict)
        self._fresh = FreshNotes(repository, note_embeddings)
        repository.watchers.append(self._notice)

    def brief(self, requests: list[BriefingRequest], as_of: int) -> list[Briefing]:
        if not requests:
            return []
        states = list(dict.fromkeys(tuple(request.state) for request in requests))
        recalled, briefings = self._recall.find(np.array(states), as_of), []
        episodes = [self._recall.relevancies(recalled, row) for row in range(len(states))]
        leading = cache(partial(self._leading, as_of=as_of))  # symbols share the whole market's notes
        for request in requests:
            row = states.index(tuple(request.state))
            if request.impartial:  # by likeness alone, since importance comes of the shared debate's signals
                nearest = recalled.sample.ids[row, : request.per_layer].tolist()
                memories = [memory_of(self._recall.episode(key), self._layers, as_of) for key in nearest]
            else:
                notes = self._candidate_notes(request, leading, as_of)
                memories = self._best(episodes[row] | notes, request, as_of)
            if request.with_news:
                memories = self._with_fresh_notes(memories, request, as_of)
            briefings.append(Briefing(precedents=recalled.precedents(row), memories=memories))
        return briefings

    def reflections(
        self, character: Character, symbol: str, texts: Container[str], per_layer: int, as_of: int
    ) -> list[Record]:
        """The character's reflections with one of these texts, if a briefing would show them."""
        own = [*self._notes[symbol, character.name].values(), *self._notes[None, character.name].values()]
        layers = {note[0].layer for note in own if note[0].text in texts}
        rivals = [(note, 0.0) for note in own if note[0].layer in layers]
        shown = best(rivals, character, per_layer, as_of) if rivals else ()
        return [note for note in shown if note.text in texts and note.kind == "reflection"]

    def _leading(self, audience: _Audience, weights: Weights, per_layer: int, as_of: int) -> list[Record]:
        """The audience's best notes, ranked by recency and importance alone."""
        return best(zip(self._notes[audience].values(), repeat(0.0)), weights, per_layer, as_of)

    def _best(
        self, relevancies: Mapping[Record, float], request: BriefingRequest, as_of: int
    ) -> list[Memory]:
        candidates = [(candidate_of(record, self._layers), each) for record, each in relevancies.items()]
        memories = []
        for record in best(candidates, request.weights, request.per_layer, as_of):
            recency, importance = self._layers.scores(record, as_of)
            score = score_of(recency, relevancies[record], importance, request.weights)
            memories.append(memory_of(record, self._layers, as_of, score))
        return memories

    def _with_fresh_notes(self, ranked: list[Memory], request: BriefingRequest, as_of: int) -> list[Memory]:
        """News is worth reading while it is new, whatever its rank."""
        fresh = self._fresh.news(request, as_of)
        if request.impartial:
            fresh += self._fresh.users_notes(request, as_of)
        kept = [memory for memory in ranked if memory.kind not in NEWS_KINDS]
        return [*(memory_of(record, self._layers, as_of) for record in fresh), *kept]

    def _candidate_notes(
        self, request: BriefingRequest, leading: Callable[..., list[Record]], as_of: int
    ) -> dict[Record, float]:
        """The notes to rank, with their relevancy: the leading ones, and those nearest to the query."""
        audiences = [(symbol, who) for symbol in (request.symbol, None) for who in (request.character, None)]
        notes = [note for each in audiences for note in leading(each, request.weights, request.per_layer)]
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
                self._notes[audience][record.id] = candidate_of(record, self._layers)
            else:
                self._notes[audience].pop(record.id, None)


def _audiences(record: Record) -> Iterator[_Audience]:
    return ((symbol, record.character) for symbol in record.symbols or (None,))
