"""One backtest, from candles to its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from remem.contracts.memory import Note
from remem.debate.speakers import Speaker
from remem.errors import UserError
from remem.market.candles import Candles, Floats
from remem.market.frame import FeatureFrame
from remem.policy import Policy
from remem.portfolio.baselines import trend_exposure
from remem.progress import Report, silent
from remem.settings import Settings
from remem_lab import periods, signals
from remem_lab.caveats import warnings_on
from remem_lab.replay import HistoricalReplay
from remem_lab.result import Result
from remem_lab.signals import OwnStrategy
from remem_lab.trading import Leg, Run, trade, trade_in_or_out

STRATEGIES = ("hybrid", "hold", "trend", "sma")
TRAINING_SHARE = 0.6


def require_strategy(strategy: object) -> None:
    if not callable(strategy) and strategy not in STRATEGIES:
        raise UserError(f"There is no strategy {strategy!r}. Choose among {', '.join(STRATEGIES)}.")


def train(market: Sequence[Candles], replay: HistoricalReplay) -> Policy:
    from remem.policy.training.trainer import train_on  # torch is slow to import, and the baselines need none

    frames = [FeatureFrame.of(candles) for candles in market]
    return train_on(replay.run(frames), replay.settings, replay.report)


def hold(market: Sequence[Candles], start: int, settings: Settings, exposure: float = 1.0) -> Run:
    """Equal parts, bought on the first bar and never rebalanced."""
    return trade_in_or_out(legs(market, [np.full(len(c), exposure) for c in market], start), settings)


def legs(market: Sequence[Candles], wanted: Sequence[Floats], start: int) -> list[Leg]:
    """`wanted` has, for each symbol and bar, a target or a whole signal."""
    found = []
    for candles, rows in zip(market, wanted, strict=True):
        if (first := int(candles.open_time.searchsorted(start))) < len(candles):
            found.append(
                Leg(candles, candles[first:], signals.plain(rows[first:]) if rows.ndim == 1 else rows[first:])
            )
    return found


@dataclass(frozen=True)
class Backtest:
    settings: Settings
    strategy: str | OwnStrategy = "hybrid"
    policy: Policy | None = None
    start: int | None = None
    end: int | None = None
    quantity: Decimal | None = None
    notes: Sequence[Note] = ()
    speaker: Speaker | None = None
    report: Report = silent

    def run(self, market: Sequence[Candles]) -> Result:
        require_strategy(self.strategy)
        market = periods.checked(market, self.end)
        start = self.first_open(market)
        if not any(candles.open_time[-1] >= start for candles in market):
            raise UserError(f"No bar opens between --from and --to. {periods.span_of(market)}")
        policy = self.policy
        if self.strategy == "hybrid":
            replay = HistoricalReplay(self.settings, self.notes, report=self.report)
            policy = policy or train(_before(market, start), replay)
            streams = replace(replay, speaker=self.speaker).run([*map(FeatureFrame.of, market)], start, start)
            wanted = [signals.hybrid(policy, each) for each in streams]
            del streams
            run = trade(legs(market, wanted, start), self.settings, self.report)
        else:
            run = self._baseline(market, start)
        name = self.strategy if isinstance(self.strategy, str) else getattr(self.strategy, "__name__", "own")
        return Result(
            name, run, hold(market, start, self.settings), self.settings, policy, warnings_on(run, policy)
        )

    def first_open(self, market: Sequence[Candles]) -> int:
        if self.start is not None:
            return self.start
        if self.strategy == "hybrid" and self.policy is None:
            return periods.cut_at(market, TRAINING_SHARE)
        return min(int(candles.open_time[0]) for candles in market)

    def _baseline(self, market: Sequence[Candles], start: int) -> Run:
        if callable(self.strategy):
            wanted = [signals.own(self.strategy, candles, start) for candles in market]
        elif self.strategy == "trend":
            wanted = [trend_exposure(FeatureFrame.of(candles).states) for candles in market]
        elif self.strategy == "hold":
            return hold(market, start, self.settings, self._cap(len(market)))
        else:
            wanted = [signals.sma_cross(candles) * self._cap(len(market)) for candles in market]
            return trade_in_or_out(legs(market, wanted, start), self.settings, self.quantity)
        return trade(legs(market, wanted, start), self.settings, self.report)

    def _cap(self, symbols: int) -> float:
        """`hold` and `sma` are all in, unless the user has set a limit."""
        risk = self.settings.risk
        each = risk.max_symbol_exposure * symbols if "max_symbol_exposure" in risk.model_fields_set else 1.0
        return min(each, risk.max_total_exposure)


def _before(market: Sequence[Candles], start: int) -> list[Candles]:
    if earlier := periods.between(market, end=start):
        return earlier
    raise UserError(
        "There are no bars before --from to train on. Give a later --from, or a --model. "
        f"{periods.span_of(market)}"
    )
