"""How full each layer has been, and how its memories fade. Callers hold the transaction."""

from collections import Counter

import numpy as np

from remem.contracts.memory import Census, Faded, FadedMemory, Layer, LayerHistory, MemoryFilter
from remem.memory.bank import MemoryBank
from remem.memory.layers import LAYERS, RULES
from remem.memory.records import Record
from remem.runtime.database import Database
from remem.times import HOUR

CENSUS_MIGRATION = """
    CREATE TABLE census (
        time INTEGER PRIMARY KEY, short INTEGER NOT NULL, middle INTEGER NOT NULL, long INTEGER NOT NULL
    )
"""

_STEPS_APART = 6
_MOST_POINTS = 400
_SAMPLED, _RELATIVE_SAMPLED = 80, 20
_CURVE_POINTS = 30


class CensusStore:
    def __init__(self, database: Database, bank: MemoryBank) -> None:
        self._database, self._bank = database, bank

    def take_if_due(self) -> None:
        boundary, last = self._bank.boundary, self._database.scalar("SELECT max(time) FROM census") or 0
        if boundary >= last + _STEPS_APART * self._bank.timescale.step:
            self._database.execute("INSERT INTO census VALUES (?, ?, ?, ?)", self._count(boundary))

    def read(self, now: int) -> Census:
        rows = self._database.execute("SELECT * FROM census WHERE time < ? ORDER BY time", (now,)).fetchall()
        times, *counts = zip(*rows[:: len(rows) // _MOST_POINTS + 1], self._count(now), strict=True)
        layers = [
            LayerHistory(
                layer=layer,
                counts=list(own),
                fading=self._fading(layer),
                sample=self._sample(layer, now) + self._relative_sample(layer, now),
            )
            for layer, own in zip(LAYERS, counts, strict=True)
        ]
        return Census(times=list(times), layers=layers)

    def _count(self, time: int) -> tuple[int, int, int, int]:
        query = (
            "SELECT layer, count(*) FROM memories WHERE ended_at IS NULL AND kind != 'passage' GROUP BY layer"
        )
        counts = Counter(dict(self._database.execute(query).fetchall())) + Counter(
            self._bank.relative.counts(time)
        )
        slow = int(self._bank.slow.matching(MemoryFilter(), time).sum())
        return time, counts["short"], counts["middle"], counts["long"] + slow

    def _fading(self, layer: Layer) -> list[Faded]:
        rules = self._bank.layers
        new = Record(kind="headline", layer=layer, time=0, known_at=0, since=0, importance=RULES[layer].start)
        if (lasts := rules.next_move(new)) is None:
            return []
        ages = np.geomspace(HOUR, lasts, _CURVE_POINTS).astype(int).tolist()
        return [Faded(age_ms=age, importance=rules.scores(new, age)[1]) for age in ages]

    def _sample(self, layer: Layer, now: int) -> list[FadedMemory]:
        """Chosen by id, so that the sample stays much the same from one call to the next."""
        live = [each for each in self._bank.repository.records.values() if each.layer == layer and each.live]
        stride = len(live) // _SAMPLED + 1
        return [self._faded(each, now) for each in live if each.id % stride == 0 and not each.part_of]

    def _relative_sample(self, layer: Layer, now: int) -> list[FadedMemory]:
        relative = self._bank.relative
        rows = relative.matching(MemoryFilter(layer=layer), now)
        records = (relative.record(row, now) for row in rows[:: len(rows) // _RELATIVE_SAMPLED + 1].tolist())
        return [self._faded(each, now) for each in records]

    def _faded(self, record: Record, now: int) -> FadedMemory:
        importance = self._bank.layers.scores(record, now)[1]
        return FadedMemory(
            id=record.id, kind=record.kind, age_ms=max(now - record.known_at, 0), importance=importance
        )
