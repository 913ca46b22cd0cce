"""The trainer service: makes the first checkpoint, and tries to better it on a schedule."""

import asyncio
import hashlib
import json
import pickle
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import structlog
from prometheus_client import Counter

from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo, fetch_candles
from remem.contracts.reasoning import Advice
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable, UserError
from remem.home import write_atomically
from remem.llm.encoders import Encoder
from remem.llm.vectors import VectorSource
from remem.policy import card, inputs
from remem.runtime.service import Context, Service, retry_until_available
from remem.times import DAY
from remem_lab.retraining import Job

log = structlog.get_logger()

TRAININGS = Counter("remem_lab_trainings", "Trainings, by whether their checkpoint was adopted", ["outcome"])

_NOTES_FORMAT = 1
_EMBEDDER_WAIT_S = 20.0
_STRATEGY_PAGE = 1_000
_CHILD = "from remem_lab.retraining import main; main()"


class LabService(Service):
    name = "lab"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._notes = self.home.checkpoint.with_name("schedule.json")
        self._trouble = ""

    async def run(self) -> None:
        period = self.settings.training.retrain_days * DAY * self.settings.timescale.stretch
        while True:
            market, notes = await retry_until_available(self.peers.feed.market), self._read_notes()
            due = bool(period) and market.watermark - notes.get("tried_at", market.watermark) >= period
            if due or notes.get("vouched_for") != self._fingerprint():
                await self._train(market, challenge=due)
            self.phase = "trading"
            await asyncio.sleep(2)

    def degraded(self) -> list[str]:
        return [self._trouble] if self._trouble else []

    def _read_notes(self) -> dict[str, int]:
        """Without them, the checkpoint is checked again and the schedule starts afresh."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._notes.read_bytes()))
        return {}

    def _fingerprint(self) -> int:
        """Of the checkpoint and of what this release needs of one."""
        content = self.home.checkpoint.read_bytes() if self.home.checkpoint.exists() else b""
        needs = repr((card.FORMAT, inputs.INPUTS, self.settings.market.interval)).encode()
        return int.from_bytes(hashlib.sha256(content + needs).digest()[:6])

    async def _train(self, market: MarketInfo, *, challenge: bool) -> None:
        first = not self.home.checkpoint.exists()
        self.phase = "training" if first else self.phase
        kind, *answer = await self._in_child(await self._job(market, challenge))
        self._trouble = (
            f"Retraining failed, so the checkpoint stays. {answer[0]}" if kind == "refused" else ""
        )
        if kind == "refused" and first:
            raise UserError(answer[0])
        if kind == "done":
            if answer[0]:
                write_atomically(self.home.checkpoint, Path(answer[0]).read_bytes())
            TRAININGS.labels("adopted" if answer[0] else "kept").inc()
            log.info(answer[1], service=self.name)
        notes = {"format": _NOTES_FORMAT, "tried_at": market.watermark, "vouched_for": self._fingerprint()}
        write_atomically(self._notes, json.dumps(notes).encode())

    async def _job(self, market: MarketInfo, challenge: bool) -> Job:
        end = market.watermark
        length = self.settings.market.history_days * DAY * self.settings.timescale.stretch
        start = max(market.history_start, end - int(length)) if challenge else market.history_start
        fetch = partial(fetch_candles, self.peers.feed, interval=market.interval, start=start, end=end)
        candles = [await retry_until_available(partial(fetch, symbol)) for symbol in market.symbols]
        spoken, vectors = await self._spoken(start, end), await self._vectors()
        return Job(self.settings, [*filter(len, candles)], spoken, vectors, self.home.checkpoint, challenge)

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

    async def _in_child(self, job: Job) -> list[str]:
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _CHILD),
            stdin=pipe,
            stdout=pipe,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for the parent, which ends the child
        )
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps(job))
            child.stdin.close()
            noise = []
            async for line in child.stdout:
                match line.decode(errors="replace").rstrip("\r\n").split("\t"):
                    case ["progress", label, done, total]:
                        self.progress = Progress(label=label, done=int(done), total=int(total))
                    case ["done" | "refused", *_] as answer:
                        return answer
                    case other:
                        noise += other
            log.error("The training process died", service=self.name, output="\n".join(noise[-30:]))
            return [
                "refused",
                "Training died, perhaps for lack of memory. See the log, or lower market.history_days.",
            ]
        finally:
            self.progress = None
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
