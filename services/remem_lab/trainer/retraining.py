"""One training, in a process of its own, so that trading never waits for it."""

import os
from dataclasses import dataclass, field, replace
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
from remem.policy.card import SlowCard
from remem.policy.history import PolicyInputs, inputs_between
from remem.policy.slow.history import SlowHistory
from remem.policy.slow.policy import SlowPolicy
from remem.policy.training.refits import cuts_due, refitted
from remem.policy.training.samples import collect
from remem.progress import Report
from remem.settings import Settings
from remem.times import DAY, HOUR, NEVER, iso
from remem_lab.backtest import periods
from remem_lab.backtest.replay import HistoricalReplay

_FEWEST_HORIZONS = 6
_DAILY_BARS_ARRIVE_WITHIN = HOUR


class JobResult(NamedTuple):
    checkpoint: Path | None
    """A new checkpoint to put in force."""
    text: str


@dataclass(frozen=True)
class Job:
    settings: Settings
    market: list[Candles]
    """Empty if only the slow network is to be refitted."""
    spoken: list[Advice]
    """What language models said in that time."""
    vectors: VectorSource | None
    incumbent: Path
    challenge: bool
    """Whether the checkpoint's fast network is to be challenged."""
    daily: dict[str, Candles] = field(default_factory=dict)
    now: int = 0
    """Market time."""

    def run(self, report: Report) -> JobResult:
        try:
            incumbent = Policy.load(self.incumbent, self.settings.timescale, self.settings.prior)
        except UserError:
            if not self.market:
                raise
            incumbent = None
        if incumbent is None:
            policy, story = self._train(self._streams(report), report), "It is the first."
        elif self.challenge:
            policy, story = self._challenge(incumbent, self._streams(report), report)
        else:
            policy, story = incumbent, ""
        slow = incumbent.slow if incumbent else None
        if slow and policy is not incumbent and not slow.fits[-1].network:
            slow = None  # daily history may have arrived since
        if cuts := slow_cuts_due(slow, self.now, self.settings):
            history = SlowHistory(self.settings.slow, [], [*self.daily.values()])
            slow = refitted(slow, history, cuts, self.settings, report).from_time(self.now)
            story += _told(slow.fits[-1].card)
        elif policy is incumbent:
            return JobResult(None, f"Checkpoint {policy.name} stays. {story}")
        policy = replace(policy, slow=slow or policy.slow)
        policy.save(path := self.incumbent.with_stem(policy.name))
        return JobResult(path, f"Checkpoint {policy.name} is new. {story.strip()}")

    def _streams(self, report: Report) -> list[PolicyInputs]:
        replay = HistoricalReplay(
            self.settings, vectors=self.vectors, report=report, history=[*self.daily.values()]
        )
        recent = periods.between(self.market, periods.training_start(self.market, self.settings.training))
        return [self._with_spoken(each) for each in replay.run([*map(FeatureFrame.of, recent)])]

    def _train(self, streams: list[PolicyInputs], report: Report) -> Policy:
        from remem.policy.training.trainer import train_on  # only the child process imports PyTorch

        return train_on(streams, self.settings, report)

    def _challenge(
        self, incumbent: Policy, streams: list[PolicyInputs], report: Report
    ) -> tuple[Policy, str]:
        """The better of the incumbent and a new fast network, and why."""
        scale, settings = self.settings.timescale, self.settings
        now = max(int(candles.known_at[-1]) for candles in self.market)
        period = round(settings.training.retrain_days * DAY * scale.stretch)
        half_of_new_bars = (now - incumbent.card.end) // 2
        cut = now - min(half_of_new_bars, max(period, _FEWEST_HORIZONS * scale.horizon))
        seen, unseen = inputs_between(streams, 0, cut), inputs_between(streams, cut, NEVER)
        if not unseen or not len(collect(unseen, settings, None)):
            return incumbent, "There are too few new bars to compare fast networks on."
        challenger = self._train(seen, report)
        old, new = (forecast_error(policy, unseen, settings) for policy in (incumbent, challenger))
        scores = f"on bars that neither had seen, its error was {new:.4f} against {old:.4f}"
        if new < old:
            return challenger, f"Its fast network replaces that of {incumbent.name}: {scores}."
        return incumbent, f"A new fast network was tried: {scores}."

    def _with_spoken(self, streams: PolicyInputs) -> PolicyInputs:
        spoken = [each for each in self.spoken if each.verdict.symbol == streams.frame.symbol]
        covered = in_force(spoken, np.array([each.effective_at for each in streams.advice], dtype=np.int64))
        ruled = [each for each, index in zip(streams.advice, covered, strict=True) if index < 0]
        return replace(streams, advice=sorted(ruled + spoken, key=lambda each: each.effective_at))


def _told(card: SlowCard) -> str:
    if not card.features:
        return f" Up to {iso(card.cut)} there were too few daily bars to fit a slow network."
    training, validation = card.losses.training, card.losses.validation
    return (
        f" Its slow network saw {card.days:,} days up to {iso(card.cut)}. "
        f"Its loss went from {training[0]:.2f} to "
        f"{training[-1]:.2f}, and on held-out days from {validation[0]:.2f} to {validation[-1]:.2f}."
    )


def slow_cuts_due(slow: SlowPolicy | None, now: int, settings: Settings) -> list[int]:
    """The fit in force, and the next one as soon as its last day's bars have had time to arrive."""
    return cuts_due(slow, now, now - _DAILY_BARS_ARRIVE_WITHIN, settings)


def forecast_error(policy: Policy, streams: list[PolicyInputs], settings: Settings) -> float:
    """The critic's squared error in return and log volatility. Profit is too noisy to judge by."""
    samples = collect(streams, settings, policy.embedder)
    forecasts, states = policy.forecast(*samples.streams), samples.states
    return_z = forecasts.edge_bps / 1e4 / horizon_vol(states, policy.timescale)
    log_vol_ratio = np.log(np.maximum(forecasts.annual_vol, 1e-4) / annual_vol(states))
    errors = (return_z - samples.return_z.clip(-4, 4)) ** 2 + (log_vol_ratio - samples.log_vol_ratio) ** 2
    return float(errors.mean())


def train_in_child(job: Job, report: Report) -> JobResult:
    """A challenge is not urgent, so it runs at a low priority."""
    if job.challenge and hasattr(os, "nice"):
        os.nice(10)
    return job.run(report)
