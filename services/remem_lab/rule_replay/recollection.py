"""The two things that the rules read in a briefing: a lesson, and the episodes to cite."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from remem.contracts.memory import Layer
from remem.debate.evidence import SHOWN_TO_THE_RULES
from remem.debate.rules import MOST_CITED
from remem.memory.briefing import Candidate
from remem.memory.layers import FULL_IMPORTANCE, LAYERS
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.recall import likeness
from remem.memory.records import Record
from remem.settings.reasoning import Character

_Notes = dict[int, Record]


class Recollection:
    """Each answer is what a whole briefing would have shown."""

    def __init__(self, memory: MemoryLifecycle) -> None:
        self._memory, self._scores = memory, memory.layers.scores
        self._own = defaultdict[tuple[str, str | None, Layer], _Notes](dict)
        """By character, symbol and layer."""
        self._reflections = defaultdict[tuple[str, str | None, str], _Notes](dict)
        """By character, symbol and text."""
        memory.repository.watchers.append(self._notice)

    def lesson(self, character: Character, symbol: str, texts: Mapping[str, float]) -> Record | None:
        """The first reflection in the briefing that has one of those texts."""
        name, now, scores = character.name, self._memory.boundary, self._scores
        matches = [
            note
            for text in texts
            for audience in (symbol, None)
            if (notes := self._reflections.get((name, audience, text)))
            for note in notes.values()
        ]
        of_recency, of_importance = character.recency, character.importance / FULL_IMPORTANCE

        def rank(note: Record) -> tuple[float, int]:
            recency, importance = scores(note, now)
            return of_recency * recency + of_importance * importance, note.id

        for layer in LAYERS if matches else ():
            if not (ranks := {rank(note): note for note in matches if note.layer == layer}):
                continue
            best, places = max(ranks), SHOWN_TO_THE_RULES
            rivals = self._own[name, symbol, layer] | self._own[name, None, layer]
            for rival in reversed(rivals.values()):  # the newest are the likeliest to outrank it
                if not (places := places - (rank(rival) > best)):
                    break
            if places:
                return ranks[best]
        return None

    def candidates(self, squared_distances: Mapping[Record, int]) -> list[list[Candidate]]:
        """By layer."""
        now, scores = self._memory.boundary, self._scores
        found: dict[Layer, list[Candidate]] = {layer: [] for layer in LAYERS}
        for record, squared in squared_distances.items():
            if record.ended_at is None:
                recency, importance = scores(record, now)
                found[record.layer].append((record, recency, likeness(squared), importance))
        return list(found.values())

    def _notice(self, record: Record) -> None:
        if record.character is None:
            return
        for symbol in record.symbols or (None,):
            places = [(self._own[record.character, symbol, layer], layer == record.layer) for layer in LAYERS]
            places.append(
                (self._reflections[record.character, symbol, record.text], record.kind == "reflection")
            )
            for notes, belongs in places:
                if belongs and record.live:
                    notes[record.id] = record
                else:
                    notes.pop(record.id, None)


def cited_episodes(character: Character, side: float, candidates: Sequence[list[Candidate]]) -> list[Record]:
    """The first in the briefing that moved the way of `side`."""
    of_recency, of_relevancy = character.recency, character.relevancy
    of_importance = character.importance / FULL_IMPORTANCE
    cited = []
    for layer in candidates:
        ranked = [
            (of_recency * recency + of_relevancy * relevancy + of_importance * importance, record.id, record)
            for record, recency, relevancy, importance in layer
        ]
        ranked.sort(reverse=True)
        shown = [record for _, _, record in ranked[:SHOWN_TO_THE_RULES]]
        cited += [record for record in shown if record.result and record.result.return_z * side > 0]
    return cited[:MOST_CITED]
