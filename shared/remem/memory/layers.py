"""How a memory fades and moves between layers. Every score is a function of elapsed market time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from remem.contracts.memory import Layer
from remem.market.timescale import Timescale
from remem.memory.records import Record
from remem.times import DAY


class Rule(NamedTuple):
    recency_days: float
    daily_retention: float
    start: float
    """A new memory's importance, and what a memory of a lower layer needs to rise here."""
    floor: float
    """Below this importance a memory leaves the layer. It is far under `start`, so that none bounces."""


RULES: dict[Layer, Rule] = {
    "short": Rule(3, 0.9, 40, 5),
    "middle": Rule(90, 0.967, 60, 10),
    "long": Rule(365, 0.988, 80, 20),
}
LAYERS = tuple(RULES)
NOTE_DAYS: dict[Layer, int] = {"short": 7, "middle": 90, "long": 365}
"""A user's note stays in its layer for just so long, on bars of any length and however it is judged."""
RECENCY_FLOOR = 0.05
FULL_IMPORTANCE = 100.0
CREDIT = 5.0


@dataclass(frozen=True)
class Layers:
    """When not `layered`, every memory stays in the middle layer and nothing fades."""

    timescale: Timescale
    layered: bool = True

    def days(self, count: float) -> int:
        """`count` days in milliseconds, stretched if the horizon is longer than four hours."""
        return round(count * DAY * self.timescale.stretch)

    def rates(self, record: Record) -> tuple[float, float]:
        """The decay rates of recency and of importance, per millisecond."""
        if record.slow:
            return 1 / (RULES["long"].recency_days * DAY), 0.0
        return self._rates[record.layer, record.pinned] if self.layered else (0.0, 0.0)

    @cached_property
    def _rates(self) -> dict[tuple[Layer, bool], tuple[float, float]]:
        day = DAY * self.timescale.stretch
        return {
            (layer, pinned): (
                1 / (rule.recency_days * day),
                0.0 if pinned else -math.log(rule.daily_retention) / day,
            )
            for layer, rule in RULES.items()
            for pinned in (False, True)
        }

    def scores(self, record: Record, time: int) -> tuple[float, float]:
        """Recency, from 0 to 1, and importance, from 0 to 100."""
        elapsed = max(0, time - record.since)
        recency_rate, importance_rate = self.rates(record)
        return (
            record.recency * math.exp(-recency_rate * elapsed),
            record.importance * math.exp(-importance_rate * elapsed),
        )

    def settle(self, record: Record, time: int) -> None:
        """Bring the scores up to `time`. Do so before changing them or their rates."""
        record.recency, record.importance = self.scores(record, time)
        record.since = max(record.since, time)

    def place(self, record: Record) -> None:
        """Put a new memory where its importance belongs."""
        if self.layered:
            self._promote(record, record.since)
        else:
            record.layer = "middle"

    def credit(self, record: Record, time: int, right: bool, debate_id: int) -> None:
        """A debate that cited this memory proved right, or wrong."""
        record.hits += right
        record.misses += not right
        record.log(time, "credited" if right else "debited", f"cited in debate {debate_id}")
        if self.layered:
            self.settle(record, time)
            gain = CREDIT if right else -CREDIT
            record.importance = min(max(record.importance + gain, 0.0), FULL_IMPORTANCE)
            if right:
                record.recency = 1.0
                self._promote(record, time)

    def next_move(self, record: Record) -> int | None:
        """The boundary at which time alone next moves this memory."""
        if not self.layered:
            return None
        times = [time for time in (self._leaves_at(record), record.sampled_until) if time is not None]
        return self.timescale.boundary(min(times) + self.timescale.step - 1) if times else None

    def move(self, record: Record, time: int) -> None:
        """Demote or purge the memory, or take it out of the sample, as `next_move` scheduled."""
        if record.sampled_until is not None and record.sampled_until <= time:
            record.sampled_until = None
            if record.live and (not record.promoted or self._has_faded(record, time)):
                self.end(record, time, "purged", "its time in the sample is over")
            return
        self.settle(record, time)
        if record.kind == "note":
            self.end(record, time, "purged", f"its {NOTE_DAYS[record.layer]} days are over")
        elif record.layer != "short":
            record.layer = LAYERS[LAYERS.index(record.layer) - 1]
            record.log(time, "demoted", f"to {record.layer}")
        elif record.sampled_until is not None:
            record.layer = "middle"
            record.log(time, "kept", "in middle, as part of the sample")
        else:
            self.end(record, time, "purged", "it faded")

    def end(self, record: Record, time: int, event: str, detail: str) -> None:
        self.settle(record, time)
        record.ended_at = time
        record.log(time, event, detail)

    def _promote(self, record: Record, time: int) -> None:
        if record.kind == "note":
            return
        for layer in reversed(LAYERS[LAYERS.index(record.layer) + 1 :]):
            if record.importance >= RULES[layer].start:
                record.layer, record.promoted = layer, True
                record.log(time, "promoted", f"to {layer}")
                return

    def _has_faded(self, record: Record, time: int) -> bool:
        leaves_at = self._leaves_at(record)
        return leaves_at is not None and leaves_at < time

    def _leaves_at(self, record: Record) -> int | None:
        """When the first of its scores falls below the layer's floor, or a user's note has had its time."""
        waits_in_sample = record.layer == "middle" and record.sampled_until is not None
        if record.pinned or not record.live or waits_in_sample:
            return None
        if record.kind == "note":
            return (record.renewed_at or record.known_at) + NOTE_DAYS[record.layer] * DAY
        recency_rate, importance_rate = self.rates(record)
        lasts = min(
            math.log(max(record.recency / RECENCY_FLOOR, 1)) / recency_rate,
            math.log(max(record.importance / RULES[record.layer].floor, 1)) / importance_rate,
        )
        return record.since + int(lasts)
