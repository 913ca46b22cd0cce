"""Finds the episodes nearest to a state, and sums up what followed them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, PrecedentSummary
from remem.market.candles import Floats, Ints
from remem.market.state import COLUMN
from remem.memory.collection import VectorCollection
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.records import EpisodeOutcome, Record
from remem.memory.repository import MemoryRepository

# Chosen on BTC in 2023, for the forecast of volatility. `benchmarks/memory_forecast.py` tests later months.
WEIGHTS = {
    "return_1h": 0.1,
    "return_4h": 0.2,
    "return_1d": 0.1,
    "vol_4h": 1.0,
    "vol_7d": 1.0,
    "vol_level": 0.5,
    "range_1h": 1.0,
    "day_sin": 0.5,
    "day_cos": 0.5,
    "week_sin": 0.25,
    "week_cos": 0.25,
    "weekend": 0.5,
}
PROMOTED_NEIGHBOURS = 5

_COLUMNS = np.array([COLUMN[name] for name in WEIGHTS])
STEPS, _REACH = 64, 3
_SCALES = np.array(list(WEIGHTS.values())) * STEPS
_OUTCOME_STEPS = 10_000


def state_vectors(states: Floats) -> Vectors:
    return whole_vectors(states[:, _COLUMNS] * _SCALES)


def whole_vectors(weighted: Floats) -> Vectors:
    """Rounded and bounded to the whole numbers that an index takes. One deviation is `STEPS`."""
    limit = _REACH * STEPS
    return np.asarray(np.maximum(np.minimum(np.rint(weighted), limit), -limit), dtype=np.float32)


def likeness(squared_distance: int) -> float:
    """An episode's relevancy: 1 for the same state, and about 0.8 for a typical precedent."""
    return math.exp(-squared_distance / (2 * STEPS**2))


class Totals(NamedTuple):
    """Over each query's neighbours."""

    counts: Ints
    terms: Floats
    """A row for each of the `outcome_terms`."""
    squared_distances: Ints


def outcome_terms(outcomes: Sequence[Sequence[float]]) -> Floats:
    """A row for each. As whole numbers, their sums are the same for a query alone or in a block."""
    results = np.array(outcomes).reshape(-1, len(EpisodeOutcome._fields))
    _, return_z, vol, drawdown = np.rint(results * _OUTCOME_STEPS).T + 0.0
    return np.array([return_z, (return_z > 0) * _OUTCOME_STEPS, vol, vol**2, drawdown]).T


def sample_features(totals: Totals) -> list[Floats]:
    (return_z, up_share, vol, vol_square, drawdown), distance = _means(totals)
    variance_in_steps = vol_square * _OUTCOME_STEPS - vol**2 * _OUTCOME_STEPS**2
    vol_spread = np.sqrt(np.maximum(variance_in_steps, 0)) / _OUTCOME_STEPS
    return [return_z, up_share, vol, vol_spread, drawdown, distance]


def promoted_features(totals: Totals) -> list[Floats]:
    """With none yet, it is as if they were far away and nothing had followed them."""
    (return_z, _, vol, _, _), distance = _means(totals)
    return [return_z, vol, np.where(totals.counts, distance, _REACH)]


def _means(totals: Totals) -> tuple[Floats, Floats]:
    """Of the terms, and of the distance."""
    counts = np.maximum(totals.counts, 1)
    return totals.terms / (counts * _OUTCOME_STEPS), np.sqrt(totals.squared_distances / counts) / STEPS


class Recalled(NamedTuple):
    sample: Neighbours
    promoted: Neighbours
    features: Floats

    def rows(self, which: list[int]) -> "Recalled":
        return Recalled(self.sample.rows(which), self.promoted.rows(which), self.features[which])

    def precedents(self, row: int) -> PrecedentSummary | None:
        features = self.features[row].tolist()
        if math.isnan(features[0]):
            return None
        ids = self.sample.ids[row].tolist() + self.promoted.ids[row].tolist()
        return PrecedentSummary(features=features, ids=list(dict.fromkeys(ids)))

    def distances(self, row: int) -> dict[int, int]:
        """The squared distance of each episode found, by id."""
        return {
            key: squared
            for ids, distances in (self.sample, self.promoted)
            for key, squared in zip(ids[row].tolist(), distances[row].tolist(), strict=True)
        }


class Recall:
    """Episodes are pooled across symbols. The promoted ones are a biased sample, and so are kept apart."""

    def __init__(self, repository: MemoryRepository, index: Index, neighbours: int) -> None:
        self._neighbours = neighbours
        self.sample = VectorCollection(index, "sample", len(WEIGHTS), episode_vectors)
        self.promoted = VectorCollection(index, "promoted", len(WEIGHTS), episode_vectors)
        self._outcomes = _Outcomes(repository)
        self._last: tuple[dict[tuple[int, bytes], int], Recalled] | None = None
        """The last answer, and its row for each state. A debate asks what the policy has just asked."""
        repository.watchers.append(self._notice)

    def find(self, states: Floats, as_of: int) -> Recalled:
        """A state's features are NaN while there are too few episodes, and if the state is."""
        keys = [(as_of, state.tobytes()) for state in states]
        if self._last:
            row_of, answer = self._last
            if all(key in row_of for key in keys):
                return answer.rows([row_of[key] for key in keys])
        found = self._search(states, as_of)
        self._last = {key: row for row, key in enumerate(keys)}, found
        return found

    def _search(self, states: Floats, as_of: int) -> Recalled:
        unknown = np.asarray(np.isnan(states).any(axis=1))
        queries = state_vectors(np.where(unknown[:, None], 0, states))
        sample = self.sample.nearest(queries, self._neighbours, as_of)
        promoted = self.promoted.nearest(queries, PROMOTED_NEIGHBOURS, as_of)
        features = np.full((len(states), len(RECALL_FEATURES)), np.nan)
        if sample.ids.shape[1] == self._neighbours:
            features[:] = np.transpose(
                [*sample_features(self._totals(sample)), *promoted_features(self._totals(promoted))]
            )
            features[unknown] = np.nan
        return Recalled(sample, promoted, features.round(4))

    def _totals(self, found: Neighbours) -> Totals:
        counts = np.full(len(found.ids), found.ids.shape[1])
        return Totals(counts, self._outcomes.sums(found.ids), found.squared_distances.sum(axis=1))

    def _notice(self, record: Record) -> None:
        if record.result:
            self._last = None
            self.sample.include(record, record.sampled_until is not None)
            self.promoted.include(record, record.live and record.promoted)
            self._outcomes.put(record)


def episode_vectors(records: Sequence[Record]) -> Vectors:
    return state_vectors(np.array([record.state for record in records]))


def mean_distance(found: Neighbours) -> Floats:
    return np.asarray(np.sqrt(found.squared_distances.sum(axis=1) / found.ids.shape[1]) / STEPS)


class _Outcomes:
    """The episodes' `outcome_terms`, in order of id."""

    def __init__(self, repository: MemoryRepository) -> None:
        self._repository = repository
        self._ids = np.empty(0, dtype=np.int64)
        self._terms = np.empty((0, 5))
        self._size = 0

    def put(self, record: Record) -> None:
        if not record.held or record.result is None:
            return
        if self._size == len(self._ids):
            self._make_room()
        place = int(self._ids[: self._size].searchsorted(record.id))
        if place < self._size and self._ids[place] == record.id:
            return
        for array in (self._ids, self._terms):
            array[place + 1 : self._size + 1] = array[place : self._size]
        self._ids[place], self._terms[place] = record.id, outcome_terms([record.result])[0]
        self._size += 1

    def sums(self, ids: Ints) -> Floats:
        """For each term, its sum over each row of `ids`."""
        terms = self._terms.take(self._ids[: self._size].searchsorted(ids.T), axis=0)
        return np.asarray(terms.sum(axis=0).T)

    def _make_room(self) -> None:
        held = np.array([key in self._repository.records for key in self._ids.tolist()], dtype=bool)
        self._size = int(held.sum())
        room = self._size // 4 + 256
        self._ids = np.pad(self._ids[held], (0, room))
        self._terms = np.pad(self._terms[held], ((0, room), (0, 0)))
