"""Runs memory and a debate engine over past bars, as the services would."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any, TypeVar

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.memory import RECALL_FEATURES, Note
from remem.contracts.reasoning import Advice, DebateUpdate
from remem.debate.engine import DebateEngine
from remem.debate.forums import Forum
from remem.debate.past_bars import Listed, agendas_between, closes_to_review
from remem.debate.protocol import Transcript
from remem.debate.speakers import Speaker
from remem.debate.state import DebateState
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable, UserError
from remem.llm.encoders import open_encoder
from remem.llm.vectors import VectorSource
from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.slow_frames import SlowFrames
from remem.memory.past import PastMemory
from remem.policy.history import PolicyInputs
from remem.policy.training.samples import sampled
from remem.progress import Report, silent
from remem.settings import Settings
from remem.times import NEVER
from remem.trial.past import PastTrial
from remem.turns.engine import TurnEngine
from remem.turns.past_bars import first_moments
from remem.turns.scenes import Scenes
from remem.turns.speaker import ModelVoice, TurnSpeaker
from remem_lab.backtest.past_sources import PastSources

T = TypeVar("T")

_STEPS_A_SPAN, _TURNS_A_SPAN = 240, 60

Listener = Callable[[DebateUpdate, Transcript | None], None]
"""Is told of each debate, and of each review."""


@dataclass(frozen=True)
class HistoricalReplay:
    settings: Settings
    notes: Sequence[Note] = ()
    speaker: Speaker | None = None
    """None: the rules."""
    vectors: VectorSource | None = None
    """None: an embedder that costs nothing."""
    remembers: bool = True
    report: Report = field(default=silent, compare=False)
    history: Sequence[Candles] = ()
    """Daily bars, of any symbol and date."""
    listener: Listener | None = None

    def run(
        self, frames: Sequence[FeatureFrame], start: int = 0, every_bar_from: int = NEVER
    ) -> list[PolicyInputs]:
        """The shared debate, and the policy's inputs.

        Bars that open before `start` only fill memory. Until `every_bar_from`, recall is for training.
        """
        advice: dict[str, list[Advice]] = {frame.symbol: [] for frame in frames}
        recall = [np.full((len(frame), len(RECALL_FEATURES)), np.nan) for frame in frames]
        asked = [_asks_memory(frame, every_bar_from) for frame in frames]

        async def run() -> None:
            sources = await self._sources(frames)
            spans = self._debates(
                Forum(), sources, start, None, lambda each: advice[each.verdict.symbol].append(each)
            )
            async for span in spans:
                if sources.memory:
                    _recall_between(sources.memory, *span, frames, asked, recall)

        run_to_end(self._resting_after(run()))
        return [
            PolicyInputs(frame, own, advice[frame.symbol]) for frame, own in zip(frames, recall, strict=True)
        ]

    def run_own_debate(
        self,
        forum: Forum,
        frames: Sequence[FeatureFrame],
        start: int,
        *,
        holdings: Callable[[int], Holdings],
        listed: Listed,
        advise: Callable[[Advice], None],
    ) -> None:
        """A portfolio's debate. `holdings` trades up to a time, on what `advise` was given before."""

        async def run() -> None:
            async for _ in self._debates(forum, await self._sources(frames, holdings), start, listed, advise):
                pass

        run_to_end(self._resting_after(run()))

    def run_turns(
        self,
        forum: Forum,
        frames: Sequence[FeatureFrame],
        start: int,
        speaker: TurnSpeaker,
        *,
        holdings: Callable[[int], Holdings],
        listed: Listed,
        trial: PastTrial | None,
        hear: Listener,
    ) -> None:
        """The turns of `model`. `holdings` trades up to a time, on the answers that `hear` was given."""

        async def run() -> None:
            sources, scale = replace(await self._sources(frames, holdings), trial=trial), frames[0].timescale
            state = DebateState(ModelVoice(forum, self.settings, scale).name)
            engine = TurnEngine(forum, self.settings.debate, scale, sources, Scenes(scale, sources), state)
            due = list(first_moments(frames, start + scale.interval, engine.cadence, listed))
            for number, (time, moments) in enumerate(due):
                if sources.memory and number % _TURNS_A_SPAN == 0:
                    span = [scale.boundary(time) for time, _ in due[number : number + _TURNS_A_SPAN]]
                    sources.memory.look_ahead(np.unique(span))
                if sources.memory:
                    sources.memory.advance(time)
                if not (agenda := engine.agenda(time, moments)):
                    continue
                if (transcript := await engine.hold(agenda, speaker)).withheld:
                    return  # nobody clears a halt in a backtest
                update = engine.conclude(transcript, time, number + 1)
                for listener in filter(None, (hear, self.listener)):
                    listener(update, transcript)

        run_to_end(self._resting_after(run()))

    async def _resting_after(self, job: Coroutine[Any, Any, None]) -> None:
        try:
            await job
        finally:
            if self.speaker:
                await self.speaker.rest()

    async def _debates(
        self,
        forum: Forum,
        sources: PastSources,
        start: int,
        listed: Listed | None,
        advise: Callable[[Advice], None],
    ) -> AsyncIterator[tuple[int, int]]:
        """Goes through the bars a span of days at a time. After each, yields its start and end."""
        frames, memory, ids = list(sources.frames.values()), sources.memory, count(1)
        scale = frames[0].timescale
        engine = DebateEngine(forum, self.settings.debate, scale, sources, sources.vectors)
        boundaries = _boundaries_of(frames, first := start + scale.interval)

        def tell(update: DebateUpdate, transcript: Transcript | None) -> None:
            if memory and not forum.in_charge:
                memory.learn(update)
            if self.listener:
                self.listener(update, transcript)
            for advice in update.advice:
                advise(advice)

        for done in range(0, len(boundaries), _STEPS_A_SPAN):
            self.report("Remembering and debating", done, len(boundaries))
            span = boundaries[done : done + _STEPS_A_SPAN]
            since, end = max(int(span[0]), first), int(span[-1]) + scale.step
            if memory:
                memory.look_ahead(span)
            agendas = agendas_between(engine, frames, since, end, listed)
            closes = closes_to_review(engine, frames, agendas.values(), end)
            motions = iter(() if self.speaker else sources.motions(agendas.values(), engine))
            for time in sorted(agendas.keys() | closes.keys()):
                if memory:
                    memory.advance(time)
                if time in closes and (update := engine.review(time, closes[time])):
                    tell(update, None)
                if agenda := agendas.get(time):
                    if self.speaker:
                        transcript = await engine.debate(agenda, self.speaker)
                    else:
                        engine.let_rules_speak(
                            transcript := Transcript(agenda), islice(motions, len(agenda.topics))
                        )
                    if not transcript.withheld:
                        tell(engine.conclude(transcript, time, next(ids)), transcript)
            yield since, end

    async def _sources(
        self, frames: Sequence[FeatureFrame], holdings: Callable[[int], Holdings] | None = None
    ) -> PastSources:
        """Memory is loaded with everything at once, and reveals each item only from its own time."""
        days, memory = SlowFrames.of(daily_bars([frame.candles for frame in frames], self.history)), None
        if self.remembers:
            memory = PastMemory(self.settings.memory, frames, self.settings.slow)
            memory.add_notes(self.notes)
            memory.slow.observe(days.values())
        by_symbol = {frame.symbol: frame for frame in frames}
        traded_days = {symbol: frame for symbol, frame in days.items() if symbol in by_symbol}
        return PastSources(by_symbol, traded_days, memory, await self.prepared_vectors(), holdings)

    async def prepared_vectors(self) -> VectorSource:
        if self.vectors:
            return self.vectors
        vectors = VectorSource(open_encoder(self.settings, None))
        try:
            await vectors.prepare(fixed_texts(self.settings.debate.characters))
        except Unavailable as error:
            raise UserError(
                f'Cannot embed: {error}. Set embedding.provider = "hashing" to do without.'
            ) from None
        return vectors


def _boundaries_of(frames: Sequence[FeatureFrame], first: int) -> Ints:
    """The start of each memory step in which a bar closes at or after `first`."""
    step = frames[0].timescale.step
    steps = [each.known_at[each.known_at >= first] // step for each in frames]
    firsts = [each[np.diff(each, prepend=-1) != 0] for each in steps]
    return np.asarray(np.unique(np.concatenate(firsts)) * step)


def _asks_memory(frame: FeatureFrame, every_bar_from: int) -> Bools:
    """The bars for which the policy asks memory."""
    return (sampled(frame) | (frame.candles.open_time >= every_bar_from)) & frame.ready


def _recall_between(
    memory: PastMemory,
    start: int,
    end: int,
    frames: Sequence[FeatureFrame],
    asked: Sequence[Bools],
    recall: Sequence[Floats],
) -> None:
    """Fills in `recall`, for all symbols in one block, which is much quicker than one by one."""
    memory.advance(end - 1)
    spans = [np.arange(*frame.known_at.searchsorted((start, end))) for frame in frames]
    rows = [span[marks[span]] for span, marks in zip(spans, asked, strict=True)]
    states = np.concatenate([frame.states[own] for frame, own in zip(frames, rows, strict=True)])
    times = np.concatenate([frame.known_at[own] for frame, own in zip(frames, rows, strict=True)])
    features = memory.recall.features(states, times - times % memory.timescale.step)
    for table, own, part in zip(
        recall, rows, np.split(features, np.cumsum([*map(len, rows)])[:-1]), strict=True
    ):
        table[own] = part


def run_to_end(job: Coroutine[Any, Any, T]) -> T:
    """A notebook's thread runs an event loop already, so there the job gets a thread of its own."""
    results: list[T] = []

    async def keep_result() -> None:  # `asyncio.run` takes the repr of a task's result, which is slow
        results.append(await job)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_a_loop = False
    else:
        in_a_loop = True
    if in_a_loop:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, keep_result()).result()
    else:
        asyncio.run(keep_result())
    return results[0]
