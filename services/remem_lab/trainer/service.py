"""The trainer service: makes the first checkpoint, then challenges and refits its networks on schedule."""

import asyncio
import json
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import structlog
from prometheus_client import Counter

from remem.child import Child
from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo, fetch_candles, fetch_daily
from remem.contracts.reasoning import Advice
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable, UserError
from remem.home import write_atomically
from remem.llm.encoders import Encoder
from remem.llm.vectors import VectorSource
from remem.policy import Policy
from remem.runtime.service import Context, Service, retry_until_available
from remem.times import DAY
from remem_lab.trainer.retraining import Job, JobResult, slow_cuts_due, train_in_child

log = structlog.get_logger()

TRAININGS = Counter("remem_lab_trainings", "Trainings, by whether their checkpoint was adopted", ["outcome"])

_SCHEDULE_FORMAT = 1
_POLL_S, _LOCKSTEP_POLL_S = 2.0, 0.25
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 2.0, 600.0
_EMBEDDER_WAIT_S = 20.0
_STRATEGY_PAGE = 1_000


class TrainerService(Service):
    name = "lab"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._schedule = self.home.checkpoint.with_name("schedule.json")
        self._trouble = ""
        self._pause_s = 0.0
        self._loaded: tuple[tuple[int, int], Policy | None] | None = None

    async def run(self) -> None:
        while True:
            market = await retry_until_available(self.peers.feed.market)
            policy = self._policy_in_force()
            self.phase = "trading" if policy else "training"
            challenge = policy is not None and self._challenge_is_due(market.watermark)
            if policy is None or challenge or slow_cuts_due(policy.slow, market.watermark, self.settings):
                await self._train(market, policy, challenge=challenge)
            else:
                await asyncio.sleep(_LOCKSTEP_POLL_S if self.settings.exchange.lockstep else _POLL_S)

    def degraded(self) -> list[str]:
        return [self._trouble] if self._trouble else []

    def _policy_in_force(self) -> Policy | None:
        """None if the checkpoint is missing, or does not fit."""
        try:
            status = self.home.checkpoint.stat()
        except FileNotFoundError:
            return None
        version = (status.st_ino, status.st_mtime_ns)
        if self._loaded is None or self._loaded[0] != version:
            try:
                self._loaded = (
                    version,
                    Policy.load(self.home.checkpoint, self.settings.timescale, self.settings.prior),
                )
            except UserError as error:
                log.warning("Training a new checkpoint", service=self.name, reason=str(error))
                self._loaded = version, None
        return self._loaded[1]

    def _challenge_is_due(self, now: int) -> bool:
        period = self.settings.training.retrain_days * DAY * self.settings.timescale.stretch
        try:
            tried_at = int(json.loads(self._schedule.read_bytes())["tried_at"])
        except (OSError, ValueError, TypeError, KeyError):
            self._note_attempt(tried_at := now)
        return bool(period) and now - tried_at >= period

    def _note_attempt(self, now: int) -> None:
        write_atomically(self._schedule, json.dumps({"format": _SCHEDULE_FORMAT, "tried_at": now}).encode())

    async def _train(self, market: MarketInfo, policy: Policy | None, *, challenge: bool) -> None:
        fast = policy is None or challenge
        job = await self._job(market, fast=fast, challenge=challenge)
        try:
            outcome = await self._in_child(job)
        except UserError as refusal:
            if not self.home.checkpoint.exists():
                raise
            await self._failed(job, policy, str(refusal))
        except Exception:
            log.exception("The training process died", service=self.name)
            reason = "Training died, perhaps for lack of memory. See the log, or lower market.history_days."
            await self._failed(job, policy, reason)
        else:
            self._adopt(outcome)
        if fast:
            self._note_attempt(market.watermark)

    def _adopt(self, outcome: JobResult) -> None:
        if outcome.checkpoint:
            write_atomically(self.home.checkpoint, outcome.checkpoint.read_bytes())
        self._trouble, self._pause_s = "", 0.0
        TRAININGS.labels("adopted" if outcome.checkpoint else "kept").inc()
        log.info(outcome.text, service=self.name)

    async def _failed(self, job: Job, policy: Policy | None, reason: str) -> None:
        if job.challenge:
            self._trouble = f"Retraining failed, so the checkpoint stays. {reason}"
            return
        meanwhile = "the slow network stays as it is" if policy else "there is no checkpoint to trade on"
        self._trouble = f"Training failed and will be tried again. Until then {meanwhile}. {reason}"
        self._pause_s = min(max(2 * self._pause_s, _FIRST_PAUSE_S), _LONGEST_PAUSE_S)
        log.warning(self._trouble, service=self.name, pause_s=self._pause_s)
        await asyncio.sleep(self._pause_s)

    async def _job(self, market: MarketInfo, *, fast: bool, challenge: bool) -> Job:
        end = market.watermark
        daily = await retry_until_available(lambda: fetch_daily(self.peers.feed, market, end))
        job = Job(self.settings, [], [], None, self.home.checkpoint, challenge, daily, end)
        if not fast:
            return job
        length = self.settings.market.history_days * DAY * self.settings.timescale.stretch
        start = max(market.history_start, end - int(length)) if challenge else market.history_start
        fetch = partial(fetch_candles, self.peers.feed, interval=market.interval, start=start, end=end)
        candles = [await retry_until_available(partial(fetch, symbol)) for symbol in market.symbols]
        spoken, vectors = await self._spoken(start, end), await self._vectors()
        return replace(job, market=[*filter(len, candles)], spoken=spoken, vectors=vectors)

    async def _spoken(self, start: int, end: int) -> list[Advice]:
        found: dict[tuple[int, str], Advice] = {}
        with suppress(Unavailable):
            while page := await self.peers.reasoning.advice(start, end, _STRATEGY_PAGE):
                found |= {(each.debate_id, each.verdict.symbol): each for each in page}
                start = max(page[-1].time, start + 1) if len(page) == _STRATEGY_PAGE else end
        return list(found.values())

    async def _vectors(self) -> VectorSource | None:
        """The live embedder's vectors of the rules' texts, so that training sees what trading will."""
        texts = fixed_texts(self.settings.debate.characters)
        try:
            async with asyncio.timeout(_EMBEDDER_WAIT_S):
                made = await retry_until_available(lambda: self.peers.reasoning.embed(texts))
        except TimeoutError:
            return None
        encoder = Encoder(made.embedder.rpartition("@")[0], len(made.vectors[0]))
        return VectorSource(encoder, dict(zip(texts, made.vectors, strict=True)))

    async def _in_child(self, job: Job) -> JobResult:
        def show(label: str, done: int, total: int) -> None:
            self.progress = Progress(label=label, done=done, total=total)

        try:
            with closing(Child(train_in_child, quiet=True)) as child:
                return await child.ask_async(job, report=show)
        finally:
            self.progress = None
