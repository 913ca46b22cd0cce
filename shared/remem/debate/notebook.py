"""The notes of a portfolio's own characters. They stay out of memory, where other debates would read them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from remem.contracts.memory import Briefing, BriefingRequest, Memory, Note

_KEPT_IN_A_LAYER = 8


@dataclass(slots=True)
class Notebook:
    notes: list[Memory] = field(default_factory=list)
    """Newest first. Their ids are below zero, and so are no memory's."""

    def write(self, notes: Iterable[Note]) -> None:
        for note in notes:
            number = self.notes[0].id - 1 if self.notes else -1
            time = note.known_at or 0
            memory = Memory(
                id=number, time=time, known_at=time, importance=0, **note.model_dump(exclude={"known_at"})
            )
            self.notes = _newest([memory, *self.notes], _KEPT_IN_A_LAYER)

    def shown(self, character: str, symbol: str, per_layer: int) -> list[Memory]:
        own = [note for note in self.notes if note.character == character and note.symbols in ([], [symbol])]
        return _newest(own, per_layer)

    def added_to(self, briefing: Briefing, request: BriefingRequest) -> Briefing:
        own = self.shown(request.character, request.symbol, request.per_layer)
        return briefing.model_copy(update={"memories": briefing.memories + own})


def _newest(notes: list[Memory], count: int) -> list[Memory]:
    """The first `count` notes of each character and layer."""
    seen: Counter[tuple[str | None, str]] = Counter()
    kept = []
    for note in notes:
        seen[note.character, note.layer] += 1
        if seen[note.character, note.layer] <= count:
            kept.append(note)
    return kept
