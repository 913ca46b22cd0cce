"""What a sweep found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_jsonable_python

from remem.scoring.conclusions import basis_of, conclude
from remem.scoring.curves import Curve, Curves
from remem.scoring.halts import Halt, halted_folds
from remem.scoring.leads import deflated_lead, lead_over_yardstick
from remem.times import interval_name, iso
from remem_lab.assignments import describe
from remem_lab.reports.seriousness import alike, most_serious_first
from remem_lab.research.evaluation.look_ahead import LookAhead, certified, check_if_users, of_reads
from remem_lab.research.sweep.grid import Grid
from remem_lab.research.sweep.jobs import ConfigurationScore, Setup, TradedPeriod

_COSTS = (
    "broker.fee_bps",
    "broker.slippage_bps",
    "broker.spread_ticks",
    "broker.maker_fee_bps",
    "broker.liquidation_fee_bps",
    "broker.maintenance_margin",
)


class SweepOutcome(NamedTuple):
    """A configuration's number is its place in the grid."""

    setup: Setup
    scores: dict[int, ConfigurationScore]
    failures: dict[int, str]
    chosen: list[int]
    """For each fold, on the bars before it."""
    in_folds: list[TradedPeriod]
    best: int
    """Over all the bars, and so with hindsight."""
    of_best: list[TradedPeriod]


class Sweep:
    """Its public part is `summary`, `results`, `best`, `warnings` and `run_id`."""

    def __init__(self, grid: Grid, outcome: SweepOutcome, folds_asked: int, earlier_tries: int) -> None:
        self._grid, self._outcome, self._earlier_tries = grid, outcome, earlier_tries
        self.folds_asked = folds_asked
        self.curves = _chained(outcome.in_folds)
        of_the_grid = [*grid.base.caveats, *self._failures(), *self._idle_keys(), *_chosen_costs(grid)]
        of_the_choices = [*self._halted_choices(), *self._idle_choices()]
        self.warnings = most_serious_first([*of_the_grid, *of_the_choices, *_by_fold(outcome.in_folds)])
        self.run_id: int | None = None

    @property
    def best(self) -> dict[str, object]:
        """The values that did best over all the bars, which the next fold would be traded with."""
        return dict(self._grid.choices[self._outcome.best])

    @property
    def summary(self) -> dict[str, Any]:
        """What `remem sweep --json` prints. The figures at the top are those of the folds."""
        return dict(to_jsonable_python(self._summary | {"warnings": self.warnings}, fallback=repr))

    @property
    def results(self) -> pl.DataFrame:
        """One row for each configuration that ran: its values, then its figures."""
        rows = [{**row.pop("values"), **row} for row in self.summary["results"]]
        for row, number in zip(rows, self._outcome.scores, strict=True):  # JSON has made text of a Decimal
            choice = self._grid.choices[number]
            row |= {key: float(value) for key, value in choice.items() if isinstance(value, Decimal)}
        frame = pl.DataFrame(rows, infer_schema_length=None, strict=False)
        return frame.cast({"idle": pl.String}).cast({pl.Null: pl.Float64})

    @cached_property
    def _summary(self) -> dict[str, Any]:
        grid, outcome, (own, held, constant) = self._grid, self._outcome, self.curves
        market, periods = grid.base.traded(outcome.setup.market), outcome.setup.periods
        tries, best = len(grid.plans) + self._earlier_tries, _chained(outcome.of_best)
        lead, deflated = lead_over_yardstick(own, constant), deflated_lead(best.own, best.constant, tries)
        found = conclude(grid.base.name, lead, deflated, seen_in_training=self._model_saw_the_folds)
        checked = self._check_the_choices() if found.edge else None
        found = certified(found, grid.base.name, checked) if checked else found
        words = f"{found.sentence}{basis_of(lead)} {self._result_in_words()}"
        halts = [each.halt for each in outcome.in_folds]
        return {
            "strategy": grid.base.name,
            "verdict": f"{halted_folds(grid.base.name, halts)}{words}",
            "edge": found.edge,
            "look_ahead": checked and checked.outcome,
            "look_ahead_note": checked and checked.note,
            "halted": next(filter(None, halts), None),
            "grid": grid.values,
            "configurations": tries,
            "earlier_configurations": self._earlier_tries,
            "deflated_sharpe": deflated,
            "symbols": [candles.symbol for candles in market],
            "interval": interval_name(market[0].interval),
            "chosen_from": iso(periods[0][0]),
            "from": iso(periods[1][0]),
            "to": iso(periods[-1][1]),
            **own.figures(),
            "fills": sum(each.fills for each in outcome.in_folds),
            **lead.as_json(),
            "constant": constant.figures(),
            "hold": held.figures(),
            "folds": [*map(self._fold, range(len(outcome.chosen)))],
            "best": self._row(outcome.best)
            | {"sharpe": best.own.sharpe, "constant": best.constant.figures()},
            "results": [*map(self._row, outcome.scores)],
            "failed": [{"values": grid.choices[n], "error": error} for n, error in outcome.failures.items()],
        }

    def _check_the_choices(self) -> LookAhead:
        outcome = self._outcome
        numbers = dict.fromkeys([*outcome.chosen, outcome.best])
        checks = (check_if_users(outcome.setup.market, self._grid.plans[number]) for number in numbers)
        return next((each for each in checks if each.outcome != "passed"), of_reads([]))

    def _row(self, number: int) -> dict[str, Any]:
        score = self._outcome.scores[number]
        parts = {"sharpe_before_folds": score.sharpe_before[0], "sharpe_in_folds": score.sharpe_in_folds}
        notes = {"halts_before_folds": int(bool(score.halts[0])), "idle": score.idle_so_far[-1]}
        return {"values": self._grid.choices[number], **score.figures, **parts, **notes}

    def _fold(self, fold: int) -> dict[str, Any]:
        outcome = self._outcome
        (start, end), number = outcome.setup.periods[fold + 1], outcome.chosen[fold]
        own, held, constant = (curve.figures() for curve in outcome.in_folds[fold].curves)
        return {
            "from": iso(start),
            "to": iso(end),
            "values": self._grid.choices[number],
            "halted": outcome.in_folds[fold].halt,
            "halts_before": self._halts_before(fold),
            "idle_before": outcome.scores[number].idle_so_far[fold],
            "sharpe_before": outcome.scores[number].sharpe_before[fold],
            "sharpe": own["sharpe"],
            "net_return": own["net_return"],
            "constant_return": constant["net_return"],
            "hold_return": held["net_return"],
        }

    def _halts_before(self, fold: int) -> list[Halt]:
        """Those of the fold's choice, in the periods that it was chosen on."""
        return [*filter(None, self._outcome.scores[self._outcome.chosen[fold]].halts[: fold + 1])]

    @property
    def _model_saw_the_folds(self) -> bool:
        folds_from = self._outcome.setup.periods[1][0]
        return any(plan.model.card.end > folds_from for plan in self._grid.plans if plan.model)

    def _result_in_words(self) -> str:
        name, own, constant = self._grid.base.name, self.curves.own.figures(), self.curves.constant.figures()
        its_sharpe = "" if self.curves.own.has_shorted else f" {_at_sharpe(constant)}"
        return (
            f"Traded in each fold with what had done best before it, {name} made "
            f"{own['net_return']:+.1%} {_at_sharpe(own, 'a Sharpe ratio of ')}. A constant "
            f"{constant['mean_exposure']:z.0%} holding made {constant['net_return']:+.1%}{its_sharpe}."
        )

    def _failures(self) -> Iterator[str]:
        if failures := self._outcome.failures:
            number, error = next(iter(failures.items()))
            yield (
                f"{len(failures):,} of the {len(self._grid.plans):,} configurations failed, "
                "and are left out. "
                f"With {describe(self._grid.choices[number])}: {error}"
            )

    def _halted_choices(self) -> Iterator[str]:
        if folds := [fold + 1 for fold in range(len(self._outcome.chosen)) if self._halts_before(fold)]:
            yield (
                f"What was chosen for {_named(folds)} had halted in the periods that chose it. The days "
                "after a halt count as days without a return, so it may have won by sitting out a fall."
            )

    def _idle_choices(self) -> Iterator[str]:
        outcome, choices = self._outcome, self._grid.choices
        folds = defaultdict[tuple[int, str], list[int]](list)
        for fold, number in enumerate(outcome.chosen):
            if idle := outcome.scores[number].idle_so_far[fold]:
                folds[number, idle].append(fold + 1)
        for (number, how), own in folds.items():
            yield (
                f"{describe(choices[number])} was chosen for {_named(own)}, though it had {how} before. "
                "Staying in cash ranks above a loss, and a few lucky days can rank above anything."
            )
        if idle := outcome.scores[outcome.best].idle_so_far[-1]:
            yield (
                f"{describe(choices[outcome.best])} {idle}, yet no configuration has a higher Sharpe ratio "
                "over all the bars. So this sweep found nothing to trade."
            )

    def _idle_keys(self) -> Iterator[str]:
        """Those whose value changed no result. The words of a halt name its limit, so they do not count."""
        scores, choices = self._outcome.scores, self._grid.choices
        for key in self._grid.values:
            groups = defaultdict[str, list[ConfigurationScore]](list)
            for number, score in scores.items():
                groups[describe({**choices[number], key: None})].append(score._replace(halts=[]))
            if len(groups) < len(scores) and all(
                each == group[0] for group in groups.values() for each in group
            ):
                yield f"{key} changed nothing: every value of it gave the same result."

    def __repr__(self) -> str:
        return f"<a sweep of {len(self._grid.plans):,} configurations. {self._summary['verdict']}>"

    def _repr_html_(self) -> str:
        from remem_lab.reports import notebook, sweeps

        return notebook.cell(sweeps.document(self.summary, self.curves))


def _at_sharpe(figures: dict[str, Any], name: str = "") -> str:
    return "with no Sharpe ratio" if figures["sharpe"] is None else f"at {name}{figures['sharpe']:.2f}"


def _chained(traded: Sequence[TradedPeriod]) -> Curves:
    return Curves(*(Curve.chain(curves) for curves in zip(*(each.curves for each in traded), strict=True)))


def _chosen_costs(grid: Grid) -> Iterator[str]:
    for key in _COSTS:
        if len(grid.values.get(key, ())) > 1:
            yield (
                f"{key} is a cost, which a trader cannot choose. The sweep tends to pick the lowest, "
                "so its result is flattered. Give the cost that you would pay with --set."
            )


def _by_fold(traded: Sequence[TradedPeriod]) -> Iterator[str]:
    """A warning that differs only in its numbers from that of an earlier fold is not spelt out again."""
    for by_fold in alike({fold: each.warnings for fold, each in enumerate(traded, start=1)}):
        first, *others = by_fold
        also = f" Likewise in {_named(others)}." if others else ""
        yield f"In fold {first}: {by_fold[first]}{also}"


def _named(folds: Sequence[int]) -> str:
    return f"fold{'s' * (len(folds) > 1)} {', '.join(map(str, folds))}"
