"""One training, in a process of its own, so that trading never waits for it."""

import os
import pickle
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from remem.contracts.reasoning import Advice
from remem.errors import UserError
from remem.llm.vectors import VectorSource
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.state import annual_vol, horizon_vol
from remem.policy import Policy, in_force
from remem.policy.history import PolicyInputs, inputs_between
from remem.policy.training.samples import collect
from remem.progress import Report
from remem.settings import Settings
from remem.times import DAY
from remem_lab.replay import NEVER, HistoricalReplay

_FEWEST_HORIZONS = 6


class Outcome(NamedTuple):
    checkpoint: Path | None
    """A new checkpoint to put in force."""
    text: str


@dataclass(frozen=True)
class Job:
    settings: Settings
    market: list[Candles]
    spoken: list[Advice]
    """What language models said in that time."""
    vectors: VectorSource | None
    incumbent: Path
    challenge: bool
    """False: train only if there is no checkpoint that fits."""

    def run(self, report: Report) -> Outcome:
        from remem.policy.training.trainer import train_on

        scale, settings = self.settings.timescale, self.settings
        try:
            incumbent = Policy.load(self.incumbent, scale, settings.prior)
        except UserError:
            incumbent = None
        if incumbent and not self.challenge:
            return Outcome(None, f"Checkpoint {incumbent.name} fits.")
        replay = HistoricalReplay(settings, vectors=self.vectors, report=report)
        streams = [self._with_spoken(each) for each in replay.run([*map(FeatureFrame.of, self.market)])]
        if incumbent is None:
            return self._keep(train_on(streams, settings, report), "is the first")

        now = max(int(candles.known_at[-1]) for candles in self.market)
        period = round(settings.training.retrain_days * DAY * scale.stretch)
        cut = now - min((now - incumbent.card.end) // 2, max(period, _FEWEST_HORIZONS * scale.horizon))
        unseen = inputs_between(streams, cut, NEVER)
        seen = inputs_between(streams, 0, cut)
        if not unseen or not len(collect(unseen, settings, None)):
            return Outcome(None, "There are too few new bars to compare checkpoints on.")
        challenger = train_on(seen, settings, report)
        old, new = (forecast_error(policy, unseen, settings) for policy in (incumbent, challenger))
        scores = f"on bars that neither had seen, its error was {new:.4f} against {old:.4f}"
        if new < old:
            return self._keep(challenger, f"replaces {incumbent.name}: {scores}")
        return Outcome(None, f"Checkpoint {incumbent.name} stays. A new one was tried: {scores}.")

    def _with_spoken(self, streams: PolicyInputs) -> PolicyInputs:
        spoken = [each for each in self.spoken if each.verdict.symbol == streams.frame.symbol]
        covered = in_force(spoken, np.array([each.effective_at for each in streams.advice], dtype=np.int64))
        ruled = [each for each, index in zip(streams.advice, covered, strict=True) if index < 0]
        return replace(streams, advice=sorted(ruled + spoken, key=lambda each: each.effective_at))

    def _keep(self, policy: Policy, why: str) -> Outcome:
        policy.save(path := self.incumbent.with_stem(policy.name))
        return Outcome(path, f"Checkpoint {policy.name} {why}.")


def forecast_error(policy: Policy, streams: list[PolicyInputs], settings: Settings) -> float:
    """The critic's squared error in return and log volatility. Profit is too noisy to judge by."""
    samples = collect(streams, settings, policy.embedder)
    forecasts, states = policy.forecast(*samples.streams), samples.states
    return_z = forecasts.edge_bps / 1e4 / horizon_vol(states, policy.timescale)
    log_vol_ratio = np.log(np.maximum(forecasts.annual_vol, 1e-4) / annual_vol(states))
    errors = (return_z - samples.return_z.clip(-4, 4)) ** 2 + (log_vol_ratio - samples.log_vol_ratio) ** 2
    return float(errors.mean())


def main() -> None:
    """Reads a job from its parent, and writes a line for each step. If the parent dies, so does it."""

    def say(*fields: object) -> None:
        print(*fields, sep="\t", flush=True)

    job: Job = pickle.load(sys.stdin.buffer)
    if job.challenge and hasattr(os, "nice"):
        os.nice(10)
    try:
        outcome = job.run(lambda label, done, total: say("progress", label, done, total))
        say("done", outcome.checkpoint or "", outcome.text)
    except UserError as error:
        say("refused", error)
