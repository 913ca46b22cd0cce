"""Finds the episodes nearest to a state, and sums up what followed them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.memory import PrecedentSummary, Search
from remem.market.candles import Floats, Ints
from remem.market.state import COLUMN
from remem.memory.collection import VectorCollection
from remem.memory.index.arrays import ABSENT
from remem.memory.index.base import Index, IndexLost, Neighbours, Vectors
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.records import EpisodeOutcome, Record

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
OUTCOME_STEPS = 10_000


def state_vectors(states: Floats) -> Vectors:
    return whole_vectors(states[:, _COLUMNS] * _SCALES)


def whole_vectors(weighted: Floats) -> Vectors:
    """Rounded and bounded to the whole numbers that an index takes. One deviation is `STEPS`."""
    limit = _REACH * STEPS
    return np.asarray(np.maximum(np.minimum(np.rint(weighted), limit), -limit), dtype=np.float32)


def likeness(squared_distance: int) -> float:
    """An episode's relevancy: 1 for the same state, and about 0.8 for a typical precedent."""
    return math.exp(-squared_distance / (2 * STEPS**2))


def nearest_page(vectors: Vectors, query: Vectors, search: Search) -> list[tuple[int, int]]:
    """The rows on a search's page, nearest first, with their squared distances. Ties go to the lower row."""
    gaps = vectors - query
    squared = np.einsum("ij,ij->i", gaps, gaps).astype(np.int64)
    end = search.skip + search.limit
    near = np.flatnonzero(squared <= (np.partition(squared, end)[end] if end < len(squared) else np.inf))
    rows = near[np.argsort(squared[near], kind="stable")[search.skip : end]]
    return list(zip(rows.tolist(), squared[rows].tolist(), strict=True))


def outcome_terms(outcomes: Floats) -> Floats:
    """The values to average, a row for each outcome. They are whole numbers, so their sums are exact."""
    results = outcomes.reshape(-1, len(EpisodeOutcome._fields))
    _, return_z, vol, drawdown = np.rint(results * OUTCOME_STEPS).T + 0.0
    return np.column_stack([return_z, (return_z > 0) * OUTCOME_STEPS, vol, vol**2, drawdown])


def sample_features(terms: Floats, found: Neighbours, neighbours: int) -> Floats:
    """The first columns of `RECALL_FEATURES`. A row is NaN if fewer than `neighbours` were found."""
    counts, (return_z, up_share, vol, vol_square, drawdown), distance = _means(terms, found)
    variance_in_steps = vol_square * OUTCOME_STEPS - vol**2 * OUTCOME_STEPS**2
    vol_spread = np.sqrt(np.maximum(variance_in_steps, 0)) / OUTCOME_STEPS
    features = np.column_stack([return_z, up_share, vol, vol_spread, drawdown, distance]).round(4)
    features[counts < neighbours] = np.nan
    return features


def with_promoted(of_sample: Floats, terms: Floats, found: Neighbours) -> Floats:
    """All of `RECALL_FEATURES`. With none promoted yet, it is as if they were far away and led nowhere."""
    counts, (return_z, _, vol, _, _), distance = _means(terms, found)
    of_promoted = np.column_stack([return_z, vol, np.where(counts, distance, _REACH)]).round(4)
    of_promoted[np.isnan(of_sample[:, 0])] = np.nan
    return np.hstack([of_sample, of_promoted])


def _means(terms: Floats, found: Neighbours) -> tuple[Ints, Floats, Floats]:
    """For each query: how many it found, their mean terms and their distance. The ids are rows of `terms`."""
    rows, squared = found
    present = squared < ABSENT
    if not present.all():
        rows, squared = np.where(present, rows, len(terms)), squared * present
        terms = np.pad(terms, ((0, 1), (0, 0)))
    sums = np.zeros((len(rows), terms.shape[1]))
    for column in rows.T:  # one neighbour at a time, which stays in the cache
        sums += terms.take(column, axis=0)
    counts = present.sum(axis=1)
    divisors = np.maximum(counts, 1)
    return counts, sums.T / (divisors * OUTCOME_STEPS), np.sqrt(squared.sum(axis=1) / divisors) / STEPS


class Recalled(NamedTuple):
    sample: Neighbours
    promoted: Neighbours
    features: Floats

    def precedents(self, row: int) -> PrecedentSummary | None:
        features = self.features[row].tolist()
        if math.isnan(features[0]):
            return None
        ids = self.sample.ids[row].tolist() + self.promoted.ids[row].tolist()
        return PrecedentSummary(features=features, ids=list(dict.fromkeys(ids)))


class Recall:
    """Episodes are pooled across symbols. The promoted ones are a biased sample, and so are kept apart."""

    def __init__(self, memory: MemoryLifecycle, index: Index, neighbours: int) -> None:
        self._memory, self._neighbours = memory, neighbours
        self.sample = VectorCollection(index, "sample", len(WEIGHTS), episode_vectors)
        self.promoted = VectorCollection(index, "promoted", len(WEIGHTS), episode_vectors)
        memory.repository.watchers.append(self._notice)

    def find(self, states: Floats, as_of: int) -> Recalled:
        """A state's features are NaN while there are too few episodes, and if the state is."""
        unknown = np.asarray(np.isnan(states).any(axis=1))
        queries = state_vectors(np.where(unknown[:, None], 0, states))
        sample = self._nearest_in_sample(queries, as_of)
        promoted = self.promoted.nearest(queries, PROMOTED_NEIGHBOURS, as_of)
        features = sample_features(*self._terms(sample), self._neighbours)
        features[unknown] = np.nan
        return Recalled(sample, promoted, with_promoted(features, *self._terms(promoted)))

    def relevancies(self, recalled: Recalled, row: int) -> dict[Record, float]:
        """The relevancy of each episode that the query in this row found."""
        return {
            self.episode(key): likeness(squared)
            for ids, distances in (recalled.sample, recalled.promoted)
            for key, squared in zip(ids[row].tolist(), distances[row].tolist(), strict=True)
        }

    def episode(self, key: int) -> Record:
        if (record := self._memory.record(key)) is None:
            raise IndexLost(f"it holds episode {key}, which memory does not")
        return record

    def _nearest_in_sample(self, queries: Vectors, as_of: int) -> Neighbours:
        return self.sample.nearest(queries, self._neighbours, as_of)

    def _terms(self, found: Neighbours) -> tuple[Floats, Neighbours]:
        """The terms of all that were found, and where each query's neighbours are among them."""
        ids, rows = np.unique(found.ids, return_inverse=True)
        terms = episode_terms([*map(self.episode, ids.tolist())])
        return terms, found._replace(ids=rows.reshape(found.ids.shape))

    def _notice(self, record: Record) -> None:
        if record.result:
            self.sample.include(record, record.sampled_until is not None)
            self.promoted.include(record, record.live and record.promoted)


def episode_vectors(records: Sequence[Record]) -> Vectors:
    return state_vectors(np.array([record.state for record in records]).reshape(-1, len(COLUMN)))


def episode_terms(records: Sequence[Record]) -> Floats:
    return outcome_terms(np.array([record.result for record in records]))
