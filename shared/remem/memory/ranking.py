"""Ranks memories for a character: recency, relevancy and importance, weighted, within each layer."""

from collections.abc import Iterable
from math import exp

from remem.contracts.memory import Weights
from remem.memory.layers import FULL_IMPORTANCE, LAYERS, Layers
from remem.memory.records import LATEST_TIME, Record
from remem.settings.reasoning import Character

_FAMILIES_A_LAYER = 3
_FIRST_FAMILY = {layer: place * _FAMILIES_A_LAYER for place, layer in enumerate(LAYERS)}

Candidate = tuple[Record, int, int, int, float, float, float, float]
"""A memory and what it is ranked by, which holds until it changes. A backtest unpacks millions of these."""


def candidate_of(record: Record, layers: Layers) -> Candidate:
    """Episodes, shared notes and a character's own are families that are ranked apart.

    Their relevancies are on different scales, and together the episodes would crowd out every headline.
    """
    family = _FIRST_FAMILY[record.layer] + (0 if record.result else 2 if record.character else 1)
    shown_from = record.known_at if record.live else LATEST_TIME
    return record, family, shown_from, record.since, record.recency, record.importance, *layers.rates(record)


def best(
    candidates: Iterable[tuple[Candidate, float]], weights: Weights | Character, count: int, as_of: int
) -> list[Record]:
    """The top `count` of each family, ordered by layer and then by score. The newer wins a tie.

    Each candidate comes with its relevancy. Its other scores fade as in `Layers.scores`.
    """
    a, b, c = weights.recency, weights.relevancy, weights.importance / FULL_IMPORTANCE
    scored = []
    for (record, family, shown_from, since, recency, importance, fading, waning), relevancy in candidates:
        if shown_from <= as_of:
            age = as_of - since if as_of > since else 0
            total = a * (recency * exp(-fading * age)) + b * relevancy + c * (importance * exp(-waning * age))
            scored.append((total, record.id, family, record))
    scored.sort(reverse=True)
    chosen, room = [], [count] * (len(LAYERS) * _FAMILIES_A_LAYER)
    for _, _, family, record in scored:
        if room[family]:
            room[family] -= 1
            chosen.append(record)
    return [record for layer in LAYERS for record in chosen if record.layer == layer]
