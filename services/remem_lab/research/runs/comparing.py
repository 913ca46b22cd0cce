"""Makes a comparison: of portfolios, by backtesting them, or of stored runs."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from remem.errors import UserError
from remem.progress import Report, silent
from remem_lab.assignments import dotted, value_text
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.preparation import Preparations, preparation_key
from remem_lab.backtest.result import Result
from remem_lab.research.comparison import Comparison, Entrant, on_the_same_days
from remem_lab.research.evaluation.look_ahead import LookAhead, check_if_users, of_reads
from remem_lab.research.evaluation.own_reads import reads_in
from remem_lab.research.runs.recording import Recorder
from remem_lab.research.runs.store import STRATEGY, RunStore, StoredRun, Try

MOST_RUNS = 20

RunApart = Callable[[Backtest], Result | None]
"""Gives the result of a plan that can share nothing with the others, and None for the rest."""


def compare_portfolios(
    plans: Mapping[str, Backtest],
    recorder: Recorder,
    report: Report = silent,
    run_apart: RunApart = lambda _: None,
) -> Comparison:
    """All start on the same bar. Each is stored as a backtest, and one that fails does not end the others."""
    start = max(plan.first_open(plan.traded(recorder.market)) for plan in plans.values())
    plans = {name: replace(plan, start=start) for name, plan in plans.items()}
    tries = len(plans) + recorder.other_tries(list(plans.values()))
    shared, entrants, failed = Preparations(recorder.market), {}, {}
    for done, name in enumerate(sorted(plans, key=lambda name: preparation_key(plans[name]))):
        report(f"Backtesting {name}", done, len(plans))
        try:
            result = run_apart(plans[name]) or plans[name].run_on(shared.of(plans[name]))
        except UserError as error:
            failed[name] = str(error)
        else:
            recorder.backtest(plans[name], result, name)
            check = partial(check_if_users, recorder.market, plans[name])
            entrants[name] = Entrant(result.summary, result.curves, result.run_id, result.cards, check)
    if not entrants:
        raise UserError(failed[next(iter(plans))])
    in_order = {name: entrants[name] for name in plans if name in entrants}
    return Comparison("portfolios", in_order, tries, failed=failed)


def compare_runs(store: RunStore, wanted: Sequence[int | str]) -> Comparison:
    if len(wanted) > MOST_RUNS:
        raise UserError(f"At most {MOST_RUNS} runs can be compared at once, and these are {len(wanted):,}.")
    runs = {f"#{run.id} {run.name}": run for run in map(store.get, wanted)}
    if len(runs) < 2:
        raise UserError("Name two runs or more to compare, such as `remem runs compare 1 last`.")
    entrants = {
        name: Entrant(run.summary, run.curves, run.id, run.cards, partial(_as_stored, run))
        for name, run in runs.items()
    }
    data = [run.specification["data"] for run in runs.values()]
    names = {run.strategy for run in runs.values()}
    tries = set[Try]().union(
        *(store.tried_on(each, names) for place, each in enumerate(data) if each not in data[:place])
    )
    first, *others = entrants.values()
    caveats = [caveat for run in runs.values() for caveat in run.caveats]
    if not all(on_the_same_days(first, other) for other in others):
        caveats.append("These runs cover different periods. Compare their leads, and not their returns.")
    elif any(each != data[0] for each in data):
        caveats.append("These runs were given different bars.")
    return Comparison("runs", entrants, len(tries), caveats, _differences(runs))


def _as_stored(run: StoredRun) -> LookAhead:
    """Without running its code: by the check that was stored with it, or else by its source."""
    if outcome := run.summary.get("look_ahead"):
        return LookAhead(outcome, run.summary["look_ahead_note"])
    strategy = run.specification["strategy"]
    code = textwrap.dedent(run.read(STRATEGY).decode(errors="replace")) if strategy["digest"] else ""
    reads = reads_in(strategy["file"] or strategy["name"], code.encode())
    return of_reads([f"{deed} ({place})" for place, deed in reads])


def _differences(runs: Mapping[str, StoredRun]) -> dict[str, dict[str, Any]]:
    """None stands for a key that a run does not have."""
    facts = {name: _facts(run) for name, run in runs.items()}
    keys = dict.fromkeys(key for each in facts.values() for key in each)
    table = {key: {name: each.get(key) for name, each in facts.items()} for key in keys}
    return {key: row for key, row in table.items() if len({repr(value) for value in row.values()}) > 1}


def _facts(run: StoredRun) -> dict[str, Any]:
    specified, strategy = run.specification, run.specification["strategy"]
    return {
        "strategy": strategy["name"],
        "strategy's code": strategy["digest"],
        **{f"{name}'s code": digest for name, digest in strategy["imports"].items()},
        **specified["params"],
        **dict(dotted(specified["settings"])),
        **{key: f"one of {', '.join(map(value_text, values))}" for key, values in run.grid.items()},
        "from": run.summary["from"],
        "to": run.summary["to"],
        "model": specified["model"],
        "language model": run.summary.get("llm", {}).get("model"),
        **{f"{symbol} bars": bars["digest"] for symbol, bars in specified["data"].items()},
        **{f"{symbol} history": bars["digest"] for symbol, bars in specified["history"].items()},
        **{f"{name} series": each["digest"] for name, each in specified.get("series", {}).items()},
        **{f"{symbol} funding": each["digest"] for symbol, each in specified.get("funding", {}).items()},
        "notes": specified["notes"]["digest"] if specified["notes"]["count"] else None,
        "release": specified["product"]["version"],
        "product's code": specified["product"]["code"],
    }
