"""Portfolios, or stored runs, side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from remem.scoring.conclusions import EXCESS_BASIS, FEWEST_DAYS, conclude
from remem.scoring.curves import Curve, Curves
from remem.scoring.idleness import HARDLY_MEANS, Idleness, idleness
from remem.scoring.leads import Lead, deflated_lead, lead_over, lead_over_yardstick
from remem.scoring.rounds import Scorecard
from remem.text import first_few
from remem.times import parse_time
from remem_lab.backtest.frames import as_time, skill_frame
from remem_lab.reports import comparisons
from remem_lab.reports.document import Document
from remem_lab.reports.seriousness import alike, most_serious_first
from remem_lab.research.evaluation.look_ahead import LookAhead, certified
from remem_lab.research.joint_trial import JointTrial

_COLUMNS = ("strategy", "net_return", "costs", "max_drawdown", "sharpe", "mean_exposure", "fills", "lead")
_MOST_HALTS = 4


class Entrant(NamedTuple):
    summary: dict[str, Any]
    curves: Curves
    run_id: int | None
    cards: Mapping[str, Scorecard]
    """Of its forecast trial, by entrant."""
    check_look_ahead: Callable[[], LookAhead]

    @property
    def after_its_bill(self) -> Curve:
        """Its own curve, less what a language model cost."""
        if not (llm := self.summary.get("llm")) or "folds" in self.summary:  # an evaluation's has paid it
            return self.curves.own
        return self.curves.own.after_bill(llm["bill_usd"] / float(self.summary["assumptions"]["cash"]))

    @property
    def idle(self) -> Idleness | None:
        return idleness(self.curves.own, self.summary["fills"])

    @property
    def model_saw_the_test(self) -> bool:
        model = self.summary.get("model")
        return model is not None and parse_time(model["to"]) > parse_time(self.summary["from"])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Its public part is `summary`, `table`, `skill`, `head_to_head` and `warnings`."""

    kind: str
    """What is compared, as the summary's key: "portfolios" or "runs"."""
    entrants: Mapping[str, Entrant]
    tries: int
    """These, and all else that is known to have been tried on their bars."""
    caveats: Sequence[str] = ()
    differences: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By key of the specification, and then by name."""
    failed: Mapping[str, str] = field(default_factory=dict)
    """The error of each portfolio that has no result."""

    @property
    def warnings(self) -> list[str]:
        failures = (f"{name} failed, and is left out. {error}" for name, error in self.failed.items())
        return most_serious_first([*failures, *self.caveats, *self._of_idleness(), *self._of_entrants()])

    def _of_idleness(self) -> Iterator[str]:
        for idle, meaning in (("never traded", ""), ("hardly traded", f" {HARDLY_MEANS}")):
            if names := [name for name, each in self.entrants.items() if each.idle == idle]:
                yield f"{', '.join(names)} {idle}, and {'are' if names[1:] else 'is'} not ranked.{meaning}"

    def _of_entrants(self) -> Iterator[str]:
        """What several are warned of is said once, with the numbers of the highest ranked."""
        names = dict.fromkeys([*self._ranked, *self.entrants])
        for by_name in alike({name: self.entrants[name].summary["warnings"] for name in names}):
            warning = next(iter(by_name.values()))
            same = [name for name, each in by_name.items() if each == warning]
            others = ", ".join(name for name in by_name if name not in same)
            who = "" if len(same) == len(names) else f"{', '.join(same)}: "
            yield f"{who}{warning}{f' Likewise, with other numbers: {others}.' if others else ''}"

    @cached_property
    def _leads(self) -> dict[str, Lead]:
        return {
            name: lead_over_yardstick(each.after_its_bill, each.curves.constant)
            for name, each in self.entrants.items()
        }

    @cached_property
    def _ranked(self) -> list[str]:
        """Without the idle ones: their lead is 0 or luck, and would beat all that are behind."""
        traded = (name for name, each in self.entrants.items() if not each.idle)
        return sorted(traded, key=lambda name: _rank(self._leads[name]), reverse=True)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `remem compare --json` prints."""
        rows = {name: self._row(name) for name in self.entrants}
        best = next(iter(self._ranked), None)
        deflated, words = self._judge(best) if best else (None, "No leader: none traded enough to be ranked.")
        return {
            "verdict": f"{words}{self._basis()}{self._halts()}",
            "best": best,
            "deflated_sharpe": deflated,
            "configurations": self.tries,
            self.kind: rows,
            "skill": self._trial.skill,
            "head_to_head": self._trial.pairs,
            "differences": {key: dict(values) for key, values in self.differences.items()},
            "failed": dict(self.failed),
            "warnings": self.warnings,
        }

    def _judge(self, best: str) -> tuple[float, str]:
        """Its deflated Sharpe ratio, and the conclusion."""
        leader, (lead, low, high) = self.entrants[best], self._leads[best].in_sharpe
        deflated = deflated_lead(leader.after_its_bill, leader.curves.constant, self.tries)
        found = conclude(best, self._leads[best], deflated, seen_in_training=leader.model_saw_the_test)
        found = certified(found, best, leader.check_look_ahead()) if found.edge else found
        count = len(self._ranked)
        among = f"these {count}" if count == len(self.entrants) else f"the {count} ranked"
        place = "the furthest ahead of" if lead > 0 else "first, but is not ahead of"
        return deflated, (
            f"{found.sentence} Of {among}, {best} is {place} a constant holding of its own size, "
            f"at {lead:+.2f} in Sharpe ratio (95% interval {low:+.2f} to {high:+.2f})."
        )

    def _basis(self) -> str:
        shorted = [name for name, each in self._leads.items() if each.is_of_excess]
        return f" {EXCESS_BASIS} That goes for {', '.join(shorted)}." if shorted else ""

    def _halts(self) -> str:
        halts = {name: self.entrants[name].summary.get("halted") for name in (*self._ranked, *self.entrants)}
        if not (dates := [(name, halt["time"][:10]) for name, halt in halts.items() if halt]):
            return ""
        (first, date), *others = dates
        also = f" Likewise {first_few([name for name, _ in others], _MOST_HALTS)}."
        return f" {first} halted on {date}, and its idle time is left out.{also if others else ''}"

    @property
    def table(self) -> pl.DataFrame:
        """One row for each, with its lead in Sharpe ratio over its own constant holding."""
        return pl.DataFrame(
            {
                "name": name,
                **{key: row[key] for key in _COLUMNS},
                **dict(zip(("lead_low", "lead_high"), row["lead_interval"], strict=True)),
                "constant_return": row["constant"]["net_return"],
                "halted": (row.get("halted") or {}).get("time"),
                "rank": row["rank"],
            }
            for name, row in self.summary[self.kind].items()
        ).with_columns(
            pl.col("sharpe").cast(pl.Float64), as_time(pl.col("halted")), pl.col("rank").cast(pl.Int64)
        )

    @property
    def skill(self) -> pl.DataFrame:
        """One row for each entrant of their forecast trials."""
        return skill_frame(self._trial.skill)

    def head_to_head(self, name: str, other: str) -> dict[str, Any]:
        """The lead of one of those entrants over another, on the rounds that they share."""
        return self._trial.head_to_head(name, other).model_dump()

    @cached_property
    def _trial(self) -> JointTrial:
        return JointTrial.of(
            {name: (each.summary["skill"], each.cards) for name, each in self.entrants.items() if each.cards}
        )

    def _row(self, name: str) -> dict[str, Any]:
        entrant = self.entrants[name]
        own, first = entrant.after_its_bill, next(iter(self.entrants.values()))
        comparable = entrant is not first and on_the_same_days(entrant, first)
        return {
            **entrant.summary,
            "run": entrant.run_id,
            "rank": None if entrant.idle else self._ranked.index(name) + 1,
            "idle": entrant.idle,
            **self._leads[name].as_json(),
            "against_first": lead_over(own, first.after_its_bill).as_json() if comparable else None,
        }

    def __repr__(self) -> str:
        return f"<a comparison of {', '.join(self.entrants)}. {self.summary['verdict']}>"

    def document(self) -> Document:
        curves = {name: each.curves for name, each in self.entrants.items()}
        return comparisons.document(self.summary, self.kind, curves, self._trial.cards)

    def _repr_html_(self) -> str:
        from remem_lab.reports import notebook

        return notebook.cell(self.document())


def _rank(lead: Lead) -> tuple[bool, bool, float]:
    return not lead.is_wiped_out, lead.days >= FEWEST_DAYS, lead.in_sharpe.value


def on_the_same_days(one: Entrant, other: Entrant) -> bool:
    """Whether both were tested on the same days, even if one of them halted."""
    same_ends = all(one.summary[key] == other.summary[key] for key in ("from", "to"))
    return same_ends and len(one.curves.own.daily_returns) == len(other.curves.own.daily_returns)
