"""Ranks memories for a character: recency, relevancy and importance, weighted, within each layer."""

import numpy as np

from remem.contracts.memory import Weights
from remem.market.candles import Floats
from remem.memory.layers import FULL_IMPORTANCE, LAYERS, Layers
from remem.memory.records import LATEST_TIME, Record
from remem.settings.reasoning import Character

COLUMN_HEIGHT, ID_ROW = 8, 7
_FAMILIES_A_LAYER = 3
_FIRST_FAMILY = {layer: place * _FAMILIES_A_LAYER for place, layer in enumerate(LAYERS)}


def column_of(record: Record, layers: Layers) -> tuple[float, ...]:
    """What a memory is ranked by. It holds until the record changes.

    Episodes, shared notes and a character's own are families that are ranked apart. Their relevancies are
    on different scales, and together the episodes would crowd out every headline.
    """
    family = _FIRST_FAMILY[record.layer] + (0 if record.result else 2 if record.character else 1)
    shown_from = record.known_at if record.live else LATEST_TIME
    rates = layers.rates(record)
    return record.recency, record.importance, *rates, record.since, shown_from, family, record.id


class Ranking:
    """Of some memories at one time."""

    def __init__(self, columns: Floats, as_of: int, relevancy: Floats | None = None) -> None:
        """`columns` has a `column_of` each memory."""
        scores = columns[:2] * np.exp(columns[2:4] * np.minimum(columns[4] - as_of, 0))
        self._recency, self._importance, self._relevancy = scores[0], scores[1], relevancy
        self._ids, self._as_of = columns[ID_ROW], as_of
        self._shown_from, self._families = columns[5:7].astype(np.int64).tolist()

    def best(self, weights: Weights | Character, count: int) -> list[int]:
        """The places of so many of each family, by layer and then by score. Of two equal, the newer wins."""
        totals = weights.recency * self._recency
        if self._relevancy is not None:
            totals += weights.relevancy * self._relevancy
        totals += weights.importance / FULL_IMPORTANCE * self._importance
        best, room, families = [], [count] * (len(LAYERS) * _FAMILIES_A_LAYER), self._families
        for place in reversed(np.lexsort((self._ids, totals)).tolist()):
            if room[families[place]] and self._shown_from[place] <= self._as_of:
                room[families[place]] -= 1
                best.append(place)
        return sorted(best, key=lambda place: families[place] // _FAMILIES_A_LAYER)
