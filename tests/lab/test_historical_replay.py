"""A replay, which works on days of bars at once, gives the policy what it would be given bar by bar."""

import asyncio
from collections import defaultdict
from itertools import count

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from remem.contracts.memory import RECALL_FEATURES, Note
from remem.debate.engine import DebateEngine
from remem.debate.forums import Forum
from remem.debate.schedule import moments_of
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.slow_frames import SlowFrames
from remem.memory.bank import MemoryBank
from remem.memory.index.arrays import ABSENT
from remem.memory.index.spans import SpanSearch
from remem.memory.slow.memory import LOWEST_SLOW_ID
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
    """Without the embedding, and the ids that can earn no credit."""
    cited = [key for key in advice.verdict.cited if key < LOWEST_SLOW_ID and advice.verdict.action != "hold"]
    return advice.model_dump(exclude={"verdict": {"cited"}, "embedder": True, "embedding": True}), cited


class BarByBar:
    """The whole memory bank and the engine, driven as in the services: on every bar, with briefings."""

    def __init__(self, chosen, notes, history, frames):
        self._frames, scale = sorted(frames, key=lambda frame: frame.symbol), frames[0].timescale
        self._days = SlowFrames.of(daily_bars([frame.candles for frame in frames], history))
        self.bank = MemoryBank(chosen.memory, scale, slow=chosen.slow)
        self.bank.add_notes(notes)
        self.bank.slow.observe(self._days.values())
        for frame in frames:
            self.bank.observe(frame)
        self._engine = DebateEngine(Forum(), chosen.debate, scale, self)
        self.advice = {frame.symbol: [] for frame in frames}
        self.recall = {each.symbol: np.full((len(each), len(RECALL_FEATURES)), np.nan) for each in frames}

    async def brief(self, boundary, requests):
        return self.bank.brief(requests, boundary)

    async def slow_frames(self, time):
        return self._days

    async def run(self, start):
        bars, ids = defaultdict(list), count(1)
        for frame in self._frames:
            for row in np.flatnonzero(frame.candles.open_time >= start):
                bars[int(frame.known_at[row])].append((frame, row))
        for time in sorted(bars):
            self.bank.advance(time)
            closes = {frame.symbol: float(frame.candles.close[row]) for frame, row in bars[time]}
            if update := self._engine.review(time, closes):
                self.bank.learn(update)
            moments = []
            for frame, row in bars[time]:
                if frame.ready[row]:
                    state = frame.states[[row]]
                    self.recall[frame.symbol][row] = self.bank.recall.find(state, self.bank.boundary).features
                    moments += moments_of([frame.symbol], [closes[frame.symbol]], state)
            if agenda := self._engine.agenda(time, moments):
                transcript = await self._engine.debate(agenda, None)
                for advice in self._engine.conclude(transcript, time, next(ids)).advice:
                    self.advice[advice.verdict.symbol].append(advice)


@pytest.mark.slow
@settings(max_examples=2)
@given(
    st.integers(0, 99), st.sampled_from([(30 * MINUTE, 900), (DAY, 700)]), CHANGES, st.sampled_from([0, 0.3])
)
@example(1, (HOUR, 7_000), {"debate.every_bars": 40}, 0.75)
@example(2, (2 * MINUTE, 9_000), {"debate.every_bars": 100}, 0)
def test_a_replay_equals_going_bar_by_bar(seed, size, changes, warm_up):
    interval, bars = size
    usual = {"embedding.provider": "hashing", "debate.every_bars": 6, "slow.neighbours": 16}
    chosen = with_overrides(Settings(), usual | changes)
    history = [random_walk(400, seed, "BUSDT", DAY, START - 400 * DAY, 100)] if seed % 2 else []
    notes = [
        Note(kind="headline", layer="short", text="News.", known_at=START + DAY * day) for day in range(9)
    ]
    frames, start = wild_frames(seed, interval, bars), START + round(warm_up * bars) * interval
    live = BarByBar(chosen, notes, history, frames)
    asyncio.run(live.run(start))
    replayed = HistoricalReplay(chosen, notes, history=history).run(frames, start, every_bar_from=start)
    for frame, own in zip(frames, replayed, strict=True):
        assert [*map(said, own.advice)] == [*map(said, live.advice[frame.symbol])]
        np.testing.assert_array_equal(own.recall, live.recall[frame.symbol])
    assert len(replayed[0].advice) > 30
    assert np.isfinite(replayed[0].recall).any()
    assert any(cited for own in replayed for _, cited in map(said, own.advice))


@pytest.mark.parametrize(("points", "queries_a_time"), [(0, 1), (3, 2), (40, 3), (900, 1), (1_500, 50)])
def test_a_search_between_times_finds_what_brute_force_finds(points, queries_a_time):
    random = np.random.default_rng(points)
    vectors = random.integers(-9, 9, (points, 4)).astype(np.float32)
    spans = np.sort(random.integers(-20, 40, (points, 2)))
    as_of = np.tile(np.arange(0, 20, 4), 2).repeat(queries_a_time)
    middles = random.integers(-9, 9, (10, 4)).repeat(queries_a_time, axis=0)
    queries = middles + random.integers(-3, 4, middles.shape)
    found = SpanSearch(vectors, spans, np.unique(as_of), 5).nearest(queries.astype(np.float32), as_of)
    for query, time, rows, squared in zip(queries, as_of, *found, strict=True):
        distances = ((vectors - query) ** 2).sum(axis=1)
        there = np.flatnonzero((spans[:, 0] <= time) & (time < spans[:, 1]))
        expected = sorted(zip(distances[there], there, strict=True))[:5]
        assert sorted(zip(squared[squared < ABSENT], rows[squared < ABSENT], strict=True)) == expected
