"""Each symbol's greatest rises and falls, which are never purged."""

from collections import defaultdict

from remem.memory.layers import RULES
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository

PINS_EACH_WAY = 5
_ONE_EVENT_DAYS = 3


def event_side(record: Record) -> tuple[str, bool]:
    """An episode's symbol, and whether its price rose."""
    return record.symbols[0], record.result is not None and record.result.log_return > 0


def event_size(record: Record) -> float:
    return abs(record.result.log_return) if record.result else 0.0


class Pins:
    def __init__(self, repository: MemoryRepository) -> None:
        self._repository = repository
        self._pins: dict[tuple[str, bool], dict[int, Record]] = defaultdict(dict)
        repository.watchers.append(self._notice)

    def consider(self, record: Record, time: int) -> None:
        """Pin a promoted episode if it beats the pins of its own event, or else the least pin."""
        layers = self._repository.layers
        pins = sorted(self._pins[event_side(record)].values(), key=lambda pin: (event_size(pin), pin.id))
        rivals = [pin for pin in pins if abs(pin.time - record.time) < layers.days(_ONE_EVENT_DAYS)]
        rivals = rivals or pins[: max(0, len(pins) + 1 - PINS_EACH_WAY)]
        if any(event_size(rival) >= event_size(record) for rival in rivals):
            return
        for rival in rivals:
            layers.settle(rival, time)
            rival.pinned = False
            rival.log(time, "unpinned", f"memory {record.id} is more extreme")
            self._repository.update(rival)
        record.pinned, record.layer = True, "long"
        record.importance = max(record.importance, RULES["long"].start)
        record.log(time, "pinned", "among the symbol's most extreme moves")
        self._repository.update(record)

    def _notice(self, record: Record) -> None:
        if record.pinned:
            self._pins[event_side(record)][record.id] = record
        elif record.promoted and record.result:
            self._pins[event_side(record)].pop(record.id, None)
