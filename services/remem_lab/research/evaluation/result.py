"""What an evaluation found."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from remem.market.candles import Candles
from remem.scoring.curves import Curve, Curves
from remem.scoring.halts import Halt, halted_folds
from remem.scoring.idleness import idleness
from remem.times import interval_name, iso
from remem_lab.backtest import frames
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.measures import assumptions
from remem_lab.reports import evaluations
from remem_lab.reports.document import Document
from remem_lab.reports.seriousness import alike, most_serious_first
from remem_lab.research.evaluation import figures
from remem_lab.research.evaluation.folds import Fold, TradedFold
from remem_lab.research.evaluation.look_ahead import LookAhead
from remem_lab.research.evaluation.skill import HeldTrial

ByFoldAndSeed = list[list[TradedFold]]

_LEADS = ("lead", "lead_interval", "return_lead", "return_lead_interval")
_OF_EXCESS = "lead_is_of_excess_returns"
_FIGURES = ("net_return", "costs", "max_drawdown", "sharpe", "mean_exposure")
_ABLATIONS = {
    "name": pl.String,
    **dict.fromkeys(("lead", "lead_low", "lead_high", "skill_lead", "skill_low", "skill_high"), pl.Float64),
    "skill_verdict": pl.String,
    "break_even_fee_bps": pl.Float64,
}


class Rigour(NamedTuple):
    """How thoroughly to test."""

    folds: int = 4
    seeds: int = 3
    ablations: bool = True
    earlier_configurations: int = 0
    """Other tries on these bars, for which the deflated Sharpe ratio allows."""


class EvaluationOutcome(NamedTuple):
    folds: Sequence[Fold]
    seeds: Sequence[int]
    variants: Sequence[str]
    """The tested strategy, and then its ablations."""
    baselines: Sequence[str]
    traded: Mapping[str, ByFoldAndSeed]
    bills: Mapping[str, float]
    """A language model's, by variant, as fractions of the starting cash."""
    trial: HeldTrial | None
    look_ahead: LookAhead


class Evaluation:
    """Its public part is `summary`, `warnings`, `run_id` and the frames."""

    def __init__(
        self, market: Sequence[Candles], tested: Backtest, rigour: Rigour, outcome: EvaluationOutcome
    ) -> None:
        self._market, self._tested, self._outcome, self._name = market, tested, outcome, outcome.variants[0]
        self.rigour, self.variants = rigour, outcome.variants
        self._by_seed = {
            name: [_chained(folds, outcome.bills.get(name, 0)) for folds in zip(*by_fold, strict=True)]
            for name, by_fold in outcome.traded.items()
        }
        self.curves = Curves(*(figures.mean_of(self._by_seed[n]) for n in (self._name, "hold", "constant")))
        """The first seed's, with the mean of all the seeds' daily returns."""
        self.cards = outcome.trial.result.cards if outcome.trial else {}
        self.warnings = most_serious_first([*tested.caveats, *self._of_idleness(), *self._of_the_folds()])
        self.facts: dict[str, Any] = {}
        """More keys for the summary, such as a language model's account."""
        self.run_id: int | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """What `remem evaluate --json` prints. The figures at the top are the tested strategy's."""
        return copy.deepcopy(self._summary | {"warnings": self.warnings} | self.facts)

    @property
    def table(self) -> pl.DataFrame:
        """One row for the strategy, each ablation and each baseline, with the strategy's lead over it."""
        return pl.DataFrame(
            {"name": name, **{key: row[key] for key in _FIGURES}, **_lead_columns(row)}
            for name, row in self._summary["strategies"].items()
        ).with_columns(pl.col("sharpe").cast(pl.Float64))

    @property
    def folds(self) -> pl.DataFrame:
        """The net return of the strategy and of each baseline."""
        keys = ("from", "to", self._name, *self._outcome.baselines)
        rows = [{key: fold[key] for key in keys} for fold in self._summary["folds"]]
        return pl.DataFrame(rows).with_columns(frames.as_time(pl.col("from", "to")))

    @property
    def skill(self) -> pl.DataFrame:
        """One row for each entrant of the forecast trial. It has none with under eight coins."""
        return frames.skill_frame(self._summary["skill"])

    @property
    def ablations(self) -> pl.DataFrame:
        """The whole hybrid's lead over each: in Sharpe ratio, and in the skill of its network."""
        rows = [
            {"name": name, **_lead_columns(row), **_skill_columns(row["skill"])}
            for name, row in self._summary["ablations"].items()
        ]
        return pl.DataFrame(rows, _ABLATIONS)

    @property
    def equity(self) -> pl.DataFrame:
        """The first seed's, with each fold carrying on from the last. A fold ends at its halt."""
        (own, held, constant), cash = self.curves, float(self._tested.settings.broker.cash)
        columns = {"equity": own.equity * cash, "hold": held.equity * cash, "exposure": own.exposure}
        table = pl.DataFrame(
            {"time": own.times, **columns, "constant": constant.equity * cash} | frames.margin_columns(own)
        )
        return table.with_columns(pl.col("time").cast(frames.TIME))

    @cached_property
    def _summary(self) -> dict[str, Any]:
        outcome, name, table, trial = self._outcome, self._name, self._rows(), self._outcome.trial
        tries = len(outcome.variants) + self.rigour.earlier_configurations
        deflated, edge, words = figures.judge(self._by_seed, table, name, tries, outcome.look_ahead)
        halts, broker = [*map(_first_halt, outcome.traded[name])], self._tested.settings.broker
        skill = trial.result.as_json() if trial else {}
        ablations = {
            each: {key: table[each][key] for key in _LEADS} | {"skill": trial and trial.lead_over(each)}
            for each in outcome.variants[1:]
        }
        of_skill = figures.skill_in_words(skill, ablations, broker.fee_and_slippage_bps, outcome.look_ahead)
        words, (checked, note) = f"{halted_folds(name, halts)}{words}{of_skill}", outcome.look_ahead
        return {
            "strategy": name,
            "verdict": {"passed": words, "incomplete": f"{note} {words}", "failed": note}[checked],
            "edge": edge,
            "halted": next(filter(None, halts), None),
            "symbols": [candles.symbol for candles in self._market],
            "interval": interval_name(self._market[0].interval),
            "from": iso(outcome.folds[0].parts[0][0]),
            "to": iso(outcome.folds[-1].parts[-1][1]),
            "days": table[name]["days"],
            "seeds": list(outcome.seeds),
            **{key: table[name][key] for key in self.curves.own.figures()},
            "fills": round(self._mean_fills),
            **{key: each for key, each in table["constant"].items() if key in (*_LEADS, _OF_EXCESS)},
            **{each: {key: table[each][key] for key in _FIGURES} for each in ("constant", "hold")},
            "strategies": table,
            "skill": skill,
            "ablations": ablations,
            "folds": [self._fold(number, halt) for number, halt in enumerate(halts)],
            "configurations": tries,
            "earlier_configurations": self.rigour.earlier_configurations,
            "deflated_sharpe": deflated,
            "look_ahead": checked,
            "look_ahead_note": note,
            "checkpoint": self._tested.model and self._tested.model.name,
            "assumptions": assumptions(self._tested.settings),
        }

    @property
    def _mean_fills(self) -> float:
        return sum(fmean(each.fills for each in fold) for fold in self._outcome.traded[self._name])

    def _of_idleness(self) -> Iterator[str]:
        if idle := idleness(self.curves.own, self._mean_fills):
            yield f"{self._name} {idle} in the folds, so they say nothing of it."

    def _of_the_folds(self) -> Iterator[str]:
        folds = zip(self._outcome.folds, self._outcome.traded[self._name], strict=True)
        for by_start in alike({fold.start: by_seed[0].warnings for fold, by_seed in folds}):
            first, *others = (iso(start)[:10] for start in by_start)
            also = f" Likewise in the fold{'s' * (len(others) > 1)} from {', '.join(others)}."
            yield f"In the fold from {first}: {next(iter(by_start.values()))}{also if others else ''}"

    def _rows(self) -> dict[str, dict[str, Any]]:
        table = figures.tabulate(self._by_seed, self._name)
        for name, by_fold in self._outcome.traded.items():
            table[name]["halts"] = sum(bool(_first_halt(by_seed)) for by_seed in by_fold)
            if bill := self._outcome.bills.get(name):
                table[name]["bill_usd"] = round(bill * float(self._tested.settings.broker.cash), 6)
        return table

    def _fold(self, number: int, halt: Halt | None) -> dict[str, Any]:
        parts, traded = self._outcome.folds[number].parts, self._outcome.traded
        return {
            "from": iso(parts[0][0]),
            "to": iso(parts[-1][1]),
            "halted": halt,
            "trust": [each.trust for each in traded[self._name][number] if each.trust is not None],
            **{
                name: float(np.mean([each.curve.equity[-1] - 1 for each in traded[name][number]]))
                for name in (self._name, *self._outcome.baselines)
            },
        }

    def document(self) -> Document:
        return evaluations.document(self.summary, self.curves, self.cards)

    def __repr__(self) -> str:
        return f"<an evaluation of {self._name}. {self._summary['verdict']}>"

    def _repr_html_(self) -> str:
        from remem_lab.reports import notebook

        return notebook.cell(self.document())


def _chained(folds: Sequence[TradedFold], bill: float) -> Curve:
    return Curve.chain([fold.curve for fold in folds]).after_bill(bill)


def _first_halt(by_seed: Sequence[TradedFold]) -> Halt | None:
    return min((halt for each in by_seed for halt in each.halts), key=lambda halt: halt["time"], default=None)


def _lead_columns(row: Mapping[str, Any]) -> dict[str, float]:
    return dict(zip(("lead", "lead_low", "lead_high"), (row["lead"], *row["lead_interval"]), strict=True))


def _skill_columns(skill: Mapping[str, Any] | None) -> dict[str, Any]:
    if skill is None:
        return {}
    values = skill["lead"], *skill["interval"], skill["verdict"], skill["break_even_fee_bps"]
    return dict(zip(list(_ABLATIONS)[-len(values) :], values, strict=True))
