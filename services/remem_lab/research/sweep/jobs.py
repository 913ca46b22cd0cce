"""The jobs of a sweep. Each takes and gives plain data, so it can run in any process."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import uuid4

from remem.errors import UserError
from remem.market.candles import Candles
from remem.scoring.curves import Curve, Curves
from remem.scoring.halts import Halt
from remem.scoring.idleness import Idleness, idleness
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.measures import curve_of, halt_of
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.preparation import Preparations

Period = tuple[int, int]
"""The bars that open from the first time, and before the second."""

_kept = threading.local()
"""What a worker has prepared, for its next job of the same sweep."""


@dataclass(frozen=True)
class Setup:
    """What all the jobs of one sweep have in common."""

    market: Sequence[Candles]
    periods: Sequence[Period]
    token: str = field(default_factory=lambda: uuid4().hex)


class ConfigurationScore(NamedTuple):
    """Of one configuration, traded from fresh cash in each period."""

    figures: dict[str, Any]
    """Over all the periods."""
    sharpe_before: list[float | None]
    """For each period but the first: over those before it."""
    sharpe_in_folds: float | None
    exposures: list[float]
    """The mean in each period, up to its halt."""
    bars: list[int]
    """How many of each period's it traded."""
    lasted: int
    """How many periods it came through before one took all its equity."""
    halts: list[Halt | None]
    """In each period."""
    idle_so_far: list[Idleness | None]
    """For each period: over it and those before it."""


class TradedPeriod(NamedTuple):
    curves: Curves
    fills: int
    warnings: list[str]
    halt: Halt | None


def score_all(setup: Setup, plans: Sequence[Backtest]) -> list[ConfigurationScore | str]:
    """One that fails gives its message, and does not end the sweep."""
    scores: list[ConfigurationScore | str] = []
    for plan in plans:
        windows = _windows(setup, plan)
        try:
            scores.append(_score(plan, windows))
        except UserError as error:
            scores.append(str(error))
    return scores


def trade(setup: Setup, plan: Backtest, periods: Sequence[int], exposure: float) -> list[TradedPeriod]:
    """In those of the setup's periods, beside the yardstick for a mean exposure of `exposure`."""
    traded, windows = [], _windows(setup, plan)
    for data in (windows[number] for number in periods):
        result = plan.run_on(data)
        curves = result.curves_beside(result.constant_at(exposure))
        # The sweep gives the plan's caveats once, and not for each fold.
        warnings = [each for each in result.warnings if each not in plan.caveats]
        traded.append(TradedPeriod(curves, len(result.run.executions), warnings, halt_of(result.run)))
    return traded


def forget() -> None:
    """Frees what this thread has prepared."""
    vars(_kept).clear()


def _score(plan: Backtest, windows: Sequence[PastMarket]) -> ConfigurationScore:
    runs = [plan.simulate(data) for data in windows]
    curves = [curve_of(run) for run in runs]
    fills, halts = [len(run.executions) for run in runs], [halt_of(run) for run in runs]
    counts = {"fills": sum(fills), "halts": sum(map(bool, halts))}
    so_far = [Curve.chain(curves[: last + 1]) for last in range(len(curves))]
    *before, whole = so_far
    return ConfigurationScore(
        figures=whole.figures() | counts | {"sharpe": whole.sharpe_with_idle_days},
        sharpe_before=[curve.sharpe_with_idle_days for curve in before],
        sharpe_in_folds=Curve.chain(curves[1:]).sharpe_with_idle_days,
        exposures=[float(curve.exposure.mean()) for curve in curves],
        bars=[len(curve.times) for curve in curves],
        lasted=next((number for number, curve in enumerate(curves) if curve.is_wiped_out), len(curves)),
        halts=halts,
        idle_so_far=[*map(idleness, so_far, accumulate(fills))],
    )


def _windows(setup: Setup, plan: Backtest) -> list[PastMarket]:
    if getattr(_kept, "token", None) != setup.token:
        _kept.token, _kept.preparations, _kept.data = setup.token, Preparations(setup.market), None
    if (data := _kept.preparations.of(plan)) is not _kept.data:
        _kept.data, _kept.windows = data, [data.window(*period) for period in setup.periods]
    return list(_kept.windows)
