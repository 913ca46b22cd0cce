"""Portfolios, or stored runs, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from remem.scoring.statistics import deflated_sharpe
from remem.times import parse_time
from remem_lab.backtest.measures import Curve
from remem_lab.backtest.result import Curves
from remem_lab.llm.llm_score import after_bill
from remem_lab.research import leads

_COLUMNS = ("strategy", "net_return", "costs", "max_drawdown", "sharpe", "mean_exposure", "fills", "lead")


class Entrant(NamedTuple):
    summary: dict[str, Any]
    curves: Curves
    run_id: int | None

    @property
    def after_its_bill(self) -> Curve:
        """Its own curve, less what a language model cost."""
        if not (llm := self.summary.get("llm")):
            return self.curves.own
        return after_bill(self.curves.own, llm["bill_usd"] / float(self.summary["assumptions"]["cash"]))

    @property
    def model_saw_the_test(self) -> bool:
        model = self.summary.get("model")
        return model is not None and parse_time(model["to"]) > parse_time(self.summary["from"])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Its public part is `summary`, `table` and `warnings`."""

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
        """What several entrants are warned of is said once."""
        warned: dict[str, list[str]] = {}
        for name, entrant in self.entrants.items():
            for warning in entrant.summary["warnings"]:
                warned.setdefault(warning, []).append(name)
        return [
            *(f"{name} failed, and is left out. {error}" for name, error in self.failed.items()),
            *self.caveats,
            *(
                warning if len(names) == len(self.entrants) else f"{', '.join(names)}: {warning}"
                for warning, names in warned.items()
            ),
        ]

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `remem compare --json` prints."""
        rows = {name: self._row(entrant) for name, entrant in self.entrants.items()}
        best = max(rows, key=lambda name: rows[name]["lead"])
        own, constant = self.entrants[best].after_its_bill, self.entrants[best].curves.constant
        deflated = deflated_sharpe(own.daily_returns - constant.daily_returns, self.tries)
        low, high = rows[best]["lead_interval"]
        found = leads.finding(low, high, deflated, days := len(own.daily_returns))
        opening = leads.in_words(found, best, days)
        if found == "edge" and self.entrants[best].model_saw_the_test:
            opening = leads.SEEN_IN_TRAINING
        verdict = (
            f"{opening} Of these {len(rows)}, {best} is the furthest ahead of a "
            f"constant holding of its own size, at {rows[best]['lead']:+.2f} in Sharpe ratio "
            f"(95% interval {low:+.2f} to {high:+.2f})."
        )
        return {
            "verdict": verdict,
            "best": best,
            "deflated_sharpe": deflated,
            "configurations": self.tries,
            self.kind: rows,
            "differences": {key: dict(values) for key, values in self.differences.items()},
            "failed": dict(self.failed),
            "warnings": self.warnings,
        }

    @property
    def table(self) -> pl.DataFrame:
        """One row for each, with its lead in Sharpe ratio over its own constant holding."""
        return pl.DataFrame(
            {
                "name": name,
                **{key: row[key] for key in _COLUMNS},
                **dict(zip(("lead_low", "lead_high"), row["lead_interval"], strict=True)),
                "constant_return": row["constant"]["net_return"],
            }
            for name, row in self.summary[self.kind].items()
        )

    def _row(self, entrant: Entrant) -> dict[str, Any]:
        own, first = entrant.after_its_bill, next(iter(self.entrants.values()))
        comparable = entrant is not first and on_the_same_days(entrant, first)
        return {
            **entrant.summary,
            "run": entrant.run_id,
            **leads.lead_over(own, entrant.curves.constant).as_json(),
            "against_first": leads.lead_over(own, first.after_its_bill).as_json() if comparable else None,
        }

    def __repr__(self) -> str:
        return f"<a comparison of {', '.join(self.entrants)}. {self.summary['verdict']}>"

    def _repr_html_(self) -> str:
        from remem_lab.reports import comparisons, notebook

        return notebook.cell(comparisons.document(self))


def on_the_same_days(one: Entrant, other: Entrant) -> bool:
    first, second = one.curves.own, other.curves.own
    same_ends = np.array_equal(first.times[[0, -1]], second.times[[0, -1]])
    return same_ends and len(first.daily_returns) == len(second.daily_returns)
