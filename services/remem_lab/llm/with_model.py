"""Backtests and evaluations in which a language model speaks."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.timescale import Timescale
from remem.progress import Report, silent
from remem.settings.reasoning import DEFAULT_LLM
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.own_debate import forum_of
from remem_lab.backtest.result import Result
from remem_lab.llm.llm_run import Estimate, LlmRun, count_debates, hindsight_warnings
from remem_lab.llm.llm_score import DebateLog, leads
from remem_lab.reports.seriousness import most_serious_first
from remem_lab.research.evaluation.ablations import REPLAYED
from remem_lab.research.evaluation.evaluate import evaluate, folds_of
from remem_lab.research.evaluation.result import Evaluation, Rigour
from remem_lab.research.evaluation.workers import InThisProcess

Agree = Callable[[Estimate], None]
"""Is told the ceiling before anything is spent, and raises to refuse."""


@dataclass(frozen=True)
class _Spoken:
    plan: Backtest
    llm: LlmRun
    log: DebateLog

    @classmethod
    def of(
        cls,
        plan: Backtest,
        market: Sequence[Candles],
        spans: Sequence[tuple[int, int | None]],
        replies: Path,
        agree: Agree,
    ) -> Self:
        """The debates start afresh in each of the `spans`."""
        name, settings, scale = plan.llm or DEFAULT_LLM, plan.settings, Timescale(market[0].interval)
        if name not in (names := (DEFAULT_LLM, *settings.llms)):
            raise UserError(f"There is no [llms.{name}] table. Choose among {', '.join(names)}.")
        forum = forum_of(plan.built, name)
        debates = sum(
            count_debates(forum, settings, periods.between(market, end=end), start) for start, end in spans
        )
        llm, log = LlmRun(settings, forum, scale, debates, replies, agree, plan.notes), DebateLog(scale)
        plan = replace(plan, llm=name, speaker=llm, listener=log)
        if plan.needs_a_language_model:  # its turns give its scores
            return cls(replace(plan, turn_speaker=llm), llm, log)
        return cls(replace(plan, ask_model=llm.forecast if settings.trial.models else None), llm, log)

    def account(self) -> dict[str, Any]:
        self.llm.require_a_usable_reply()
        return self.llm.summary() | self.log.hit_rate()

    def bill(self) -> float:
        """As a fraction of the starting cash, which is taken to be in dollars."""
        return float(self.llm.summary()["bill_usd"] / float(self.plan.settings.broker.cash))

    def warnings(self) -> list[str]:
        return self.llm.warnings() + hindsight_warnings(self.plan.notes)


def run_with_model(plan: Backtest, market: Sequence[Candles], replies: Path, agree: Agree) -> Result:
    """The model is `plan.llm`, or else [llm]. In a debate the rules then take its place, as its rival."""
    market, plan = plan.traded(market), plan.watching(market)
    spoken = _Spoken.of(plan, market, [(plan.first_debated(market), None)], replies, agree)
    with closing(spoken.llm):
        data = spoken.plan.prepare(market)
        if spoken.plan.ask_model and data.trial:
            data.trial.models()
        result = spoken.plan.run_on(data)
        account = spoken.account()
    rules = replace(plan.by_rules(), policy=result.policy, agent=result.agent, start=plan.first_open(market))
    rival = None if plan.needs_a_language_model else rules.run(market).curves
    account |= leads(result.curves, rival, spoken.bill())
    result.warnings = most_serious_first([*result.warnings, *spoken.warnings()])
    result.facts["llm"], result.debate_lines = account, spoken.log.lines
    return result


def evaluate_with_model(
    plan: Backtest,
    market: Sequence[Candles],
    replies: Path,
    agree: Agree,
    rigour: Rigour,
    report: Report = silent,
) -> Evaluation:
    """One process keeps the budget and the recording, so all jobs run in it."""
    market, plan = plan.traded(market), plan.watching(market)
    spans: list[tuple[int, int | None]] = [
        (replace(plan, start=start).first_debated(market), end)
        for fold in folds_of(market, plan, rigour)
        for start, end in fold.parts
    ]
    if plan.needs_policy:
        spans = [(spans[0][0] if plan.policy else 0, None)] * (1 + len(REPLAYED) * rigour.ablations)
    spoken = _Spoken.of(plan, market, spans, replies, agree)
    with closing(spoken.llm):
        found = evaluate(market, spoken.plan, InThisProcess(), rigour, report, spoken.bill)
        found.facts["llm"] = spoken.account()
    found.warnings = most_serious_first([*found.warnings, *spoken.warnings()])
    return found
