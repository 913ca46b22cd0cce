"""The search among very many vectors is exact, and reads few of them."""

import numpy as np
import pytest

from remem.memory.index import cells
from remem.memory.index.arrays import ArrayIndex
from remem.memory.index.base import Neighbours
from remem.memory.index.cells import CellSearch
from remem.memory.index.spans import SpanSearch
from remem.memory.slow.episodes import SlowEpisodes
from remem.memory.slow.memory import SlowMemory
from remem.times import DAY

TIMES = np.arange(90, 100)


def scattered(count, spread, seed=0):
    return np.random.default_rng(seed).normal(0, spread, (count, 4)).round().astype(np.float32)


def spans_of(count, longest):
    random = np.random.default_rng(1)
    firsts = random.integers(0, 100, count)
    return np.column_stack([firsts, firsts + random.integers(1, longest, count)])


@pytest.mark.parametrize(
    ("spread", "count", "longest_span"),
    [(40, 5, 1_000), (40, 256, 1_000), (1, 32, 1_000), (40, 32, 30)],
    ids=["few neighbours", "many", "ties", "most have left"],
)
def test_it_finds_what_brute_force_finds(spread, count, longest_span):
    vectors, spans = scattered(12_000, spread), spans_of(12_000, longest_span)
    queries, as_of = scattered(400, spread, seed=2), np.tile(TIMES, 40)
    found = SpanSearch(vectors, spans, TIMES, count).nearest(queries, as_of)
    for query, time, rows, squared in zip(queries, as_of, *found, strict=True):
        there = np.flatnonzero((spans[:, 0] <= time) & (time < spans[:, 1]))
        distances = ((vectors[there] - query) ** 2).sum(axis=1)
        nearest = np.argsort(distances, kind="stable")[:count]
        assert rows.tolist() == there[nearest].tolist()
        assert squared.tolist() == distances[nearest].tolist()


def test_ten_times_the_vectors_cost_a_query_under_three_times_the_distances(monkeypatch):
    class Counted(np.ndarray):
        def __rmatmul__(self, queries):
            pairs[-1] += len(queries) * self.shape[1]
            return queries @ self.view(np.ndarray)

    cell, pairs = cells._Cell, []
    monkeypatch.setattr(
        cells, "_Cell", lambda *parts: (made := cell(*parts))._replace(points=made.points.view(Counted))
    )
    for size in (12_000, 120_000):
        pairs.append(0)
        found = Neighbours(*np.empty((2, 400, 32), dtype=np.int64))
        search = CellSearch(scattered(size, 40), spans_of(size, 1_000), 32)
        assert len(search.fill(found, scattered(400, 40, seed=2), np.tile(TIMES, 40), np.arange(400))) < 20
    assert 0 < pairs[1] < 3 * pairs[0]


def test_a_large_baskets_slow_recall_equals_that_of_a_running_bot():
    random, days, coins = np.random.default_rng(0), 40, 300
    times = np.arange(days).repeat(coins) * DAY
    states, outcomes = random.normal(size=(len(times), 13)), random.normal(size=(len(times), 4))
    memory = SlowMemory(ArrayIndex(), 256)
    memory.add(
        SlowEpisodes(np.tile(np.arange(coins).astype(str), days), times, times + 7 * DAY, states, outcomes)
    )
    asked = slice(-2 * coins, None)
    one_by_one = map(memory.precedents, states[asked], times[asked].tolist())
    assert memory.recall_block(states[asked], times[asked]).tolist() == [each.features for each in one_by_one]
