"""Every index gives the same memories. Set REMEM_TEST_QDRANT_URL to include a real server."""

import os

import numpy as np
import pytest
from qdrant_client import QdrantClient

from remem.market.frame import FeatureFrame
from remem.memory.bank import MemoryBank
from remem.memory.index.arrays import ArrayIndex
from remem.settings.memory import MemorySettings, QdrantSettings
from remem.times import DAY, MINUTE
from remem_memory.index.edge import EdgeIndex
from remem_memory.index.server import ServerIndex
from tests.support.markets import START, random_walk

REAL = os.environ.get("REMEM_TEST_QDRANT_URL")
TAPE = FeatureFrame.of(random_walk(12 * 288, interval=5 * MINUTE))


@pytest.fixture(
    params=["edge", "client's local mode", "client over a socket", *(["real server"] if REAL else [])]
)
def index(request, tmp_path):
    if request.param == "edge":
        index = EdgeIndex(tmp_path)
    elif request.param == "client's local mode":
        index = ServerIndex(QdrantClient(":memory:"), "test")
    else:
        url = REAL if request.param == "real server" else request.getfixturevalue("qdrant").url
        index = ServerIndex.at(QdrantSettings(url=url, prefix="remem-test"))
    yield index
    index.close()


@pytest.mark.filterwarnings("ignore:Local mode")
def test_recall_equals_the_backtests(index):
    def recall(bank):
        bank.observe(TAPE)
        bank.advance(START + 11 * DAY)
        found = [bank.recall.find(TAPE.states[-900::100], START + day * DAY) for day in (6, 11)]
        return [each.precedents(row) for each in found for row in range(9)]

    expected = recall(MemoryBank(MemorySettings(), TAPE.timescale))
    assert all(expected)
    assert recall(MemoryBank(MemorySettings(), TAPE.timescale, index)) == expected


@pytest.mark.filterwarnings("ignore:Local mode")
def test_ties_removals_and_the_time_filter_agree(index):
    vectors = np.random.default_rng(0).integers(-1, 2, (200, 3)).astype(np.float32)
    found = []
    for each in (index, ArrayIndex()):
        each.reset("space", 3)
        each.add("space", list(range(1, 201)), vectors, [START + n for n in range(200)])
        each.remove("space", list(range(1, 200, 7)))
        found.append([part.tolist() for part in each.nearest("space", vectors[:5], 12, START + 150)])
    assert found[0] == found[1]
    assert max(map(max, found[0][0])) <= 151
