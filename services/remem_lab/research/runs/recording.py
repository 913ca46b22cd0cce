"""Puts results into the store. A store that cannot be written costs a warning, and never the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from remem.market.candles import Candles
from remem.times import iso
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.frames import as_csv
from remem_lab.backtest.result import Result
from remem_lab.inputs.sources import Sources
from remem_lab.reports.seriousness import most_serious_first
from remem_lab.research.evaluation.ablations import ABLATIONS, SLOW_ABLATIONS
from remem_lab.research.runs import specification, store
from remem_lab.research.runs.store import Kind, RunStore, tries_of

if TYPE_CHECKING:  # a backtest need not load these
    from remem_lab.research.evaluation.result import Evaluation
    from remem_lab.research.sweep.grid import Grid
    from remem_lab.research.sweep.result import Sweep


@dataclass(frozen=True)
class Recorder:
    """Stores the results of runs on one set of bars. It sets each one's `run_id`, or adds a warning."""

    runs: RunStore | None
    """None: nothing is stored, and no earlier try is known."""
    market: Sequence[Candles]
    sources: Sources

    def backtest(self, plan: Backtest, result: Result, portfolio: str | None = None) -> None:
        if self.runs:
            files = {store.FILLS: as_csv(result.exact_fills), store.ROUND_TRIPS: as_csv(result.round_trips)}
            if result.run.is_margin:
                files[store.PAYMENTS] = as_csv(result.exact_payments)
            if result.cards:
                files[store.SCORES] = store.packed_cards(result.cards)
            tries = specification.fingerprints([plan])
            self._add(self.runs, "backtest", plan, {"portfolio": portfolio}, result, tries, files)

    def sweep(self, grid: Grid, found: Sweep, portfolio: str | None = None) -> None:
        if self.runs:
            asked = {
                "grid": specification.without_secrets(grid.values, grid.base.settings),
                "folds": found.folds_asked,
                "earlier_configurations": found.summary["earlier_configurations"],
            }
            more = {"portfolio": portfolio, "sweep": asked}
            self._add(self.runs, "sweep", grid.base, more, found, specification.fingerprints(grid.plans), {})

    def evaluation(self, plan: Backtest, found: Evaluation, portfolio: str | None = None) -> None:
        if self.runs:
            more = {"portfolio": portfolio, "evaluation": found.rigour._asdict()}
            files = {store.SCORES: store.packed_cards(found.cards)} if found.cards else {}
            self._add(self.runs, "evaluation", plan, more, found, _tries([plan], found.variants[1:]), files)

    def other_tries(self, plans: Sequence[Backtest], *, ablated: bool = False) -> int:
        """How many stored tries count against these, besides them and perhaps their ablations.

        The plans share one period.
        """
        if self.runs is None:
            return 0
        start, end = plans[0].start, plans[0].end
        data = specification.describe_bars(periods.checked(self.market, end))
        tries = _tries(plans, (*ABLATIONS, *SLOW_ABLATIONS) if ablated else ())
        own = tries_of(tries, data, None if start is None else iso(start))
        return len(self.runs.tried_on(data, {plan.name for plan in plans}) - own)

    def _add(
        self,
        runs: RunStore,
        kind: Kind,
        plan: Backtest,
        more: Mapping[str, Any],
        result: Result | Sweep | Evaluation,
        tries: list[str],
        files: dict[str, bytes],
    ) -> None:
        specified = specification.specify(plan, self.market, self.sources) | dict(more)
        if code := specification.strategy_code(plan):
            files[store.STRATEGY] = code
        if plan.model:
            files[store.MODEL] = plan.model.encoded
        summary = specification.without_secrets(result.summary, plan.settings)
        try:
            result.run_id = runs.add(kind, specified, summary, tries, result.curves, files)
        except OSError as error:
            unstored = (
                f"This run was not stored: cannot write in {runs.root} ({error.strerror}). "
                "Check the disk and the permissions, or choose another home with --home or REMEM_HOME."
            )
            result.warnings = most_serious_first([*result.warnings, unstored])


def _tries(plans: Sequence[Backtest], ablations: Sequence[str]) -> list[str]:
    """The whole has the fingerprint of its backtest, so the two are one try."""
    wholes = specification.fingerprints(plans)
    return [*wholes, *(f"{whole} {name}" for whole in wholes for name in ablations)]
