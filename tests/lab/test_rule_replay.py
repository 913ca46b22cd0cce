"""The replay by rules alone gives the policy what the debate engine and the whole memory bank give it."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from remem.contracts.memory import Note
from remem.market.frame import FeatureFrame
from remem.memory.index.spans import ABSENT, nearest_between
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, HOUR, MINUTE
from remem_lab.backtest.replay import HistoricalReplay
from tests.support.markets import START, from_closes, random_walk

CAST = [
    {"name": "bold", "risk_attitude": "seeking", "focus": "momentum", "symbols": ["AUSDT"]},
    {"name": "wary", "risk_attitude": "averse", "focus": "risk", "importance": 3, "recency": 0.1},
]
CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "memory.layered": st.just(False),
        "memory.refine": st.just(False),
        "memory.neighbours": st.just(8),
        "debate.second_round": st.just(False),
        "debate.characters": st.just(CAST),
    },
)


def wild_frames(seed, interval, bars):
    """With fat tails and holes, so that memories are promoted and learnt from. The second coin lists late."""
    random, frames = np.random.default_rng(seed), []
    for symbol, first in (("BUSDT", 0), ("AUSDT", bars // 4)):
        closes = 100 * np.exp(np.cumsum(random.standard_t(2.5, bars).clip(-20, 20) * 0.003))
        kept = np.flatnonzero(np.repeat(random.random(bars // 10) > 0.01, 10))
        frames.append(FeatureFrame.of(from_closes(closes.round(4), symbol, interval)[kept[kept >= first]]))
    return frames


def said(advice):
    """Without the ids that can earn no credit."""
    cited = {key for key in advice.verdict.cited if key < 10**9 and advice.verdict.action != "hold"}
    return advice.model_dump(exclude={"verdict": {"cited"}}), cited


@settings(max_examples=2)
@given(
    st.integers(0, 99), st.sampled_from([(30 * MINUTE, 900), (DAY, 700)]), CHANGES, st.sampled_from([0, 0.3])
)
@example(1, (HOUR, 7_000), {"debate.every_bars": 40}, 0.75)
@example(2, (2 * MINUTE, 9_000), {"debate.every_bars": 100}, 0)
def test_the_replay_by_rules_equals_the_engine(seed, size, changes, warm_up):
    interval, bars = size
    chosen = {"embedding.provider": "hashing", "debate.every_bars": 6, "slow.neighbours": 16} | changes
    history = [random_walk(400, seed, "BUSDT", DAY, START - 400 * DAY, 100)] if seed % 2 else []
    notes = [
        Note(kind="headline", layer="short", text="News.", known_at=START + DAY * day) for day in range(9)
    ]
    frames, start = wild_frames(seed, interval, bars), START + round(warm_up * bars) * interval
    quick, whole = (
        HistoricalReplay(with_overrides(Settings(), chosen), notes, history=history, listener=listener).run(
            frames, start, every_bar_from=start + 200 * interval
        )
        for listener in (None, lambda *_: None)
    )
    for own, expected in zip(quick, whole, strict=True):
        assert [*map(said, own.advice)] == [*map(said, expected.advice)]
        np.testing.assert_array_equal(own.recall, expected.recall)
    assert len(whole[0].advice) > 30
    assert np.isfinite(whole[0].recall).any()


@pytest.mark.parametrize(("points", "queries_a_time"), [(0, 1), (3, 2), (900, 1), (1_500, 50)])
def test_a_search_between_times_finds_what_brute_force_finds(points, queries_a_time):
    random = np.random.default_rng(points)
    vectors = random.integers(-9, 9, (points, 4)).astype(np.float32)
    spans = np.sort(random.integers(-20, 40, (points, 2)))
    as_of = np.tile(np.arange(0, 20, 4), 2).repeat(queries_a_time)
    middles = random.integers(-9, 9, (10, 4)).repeat(queries_a_time, axis=0)
    queries = middles + random.integers(-3, 4, middles.shape)
    found = nearest_between(vectors, spans, queries.astype(np.float32), as_of, 5)
    for query, time, rows, squared in zip(queries, as_of, *found, strict=True):
        distances = ((vectors - query) ** 2).sum(axis=1)
        there = np.flatnonzero((spans[:, 0] <= time) & (time < spans[:, 1]))
        expected = sorted(zip(distances[there], there, strict=True))[:5]
        assert sorted(zip(squared[squared < ABSENT], rows[squared < ABSENT], strict=True)) == expected
