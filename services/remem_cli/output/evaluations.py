"""An evaluation as the terminal runs it."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING

from remem.market.candles import Candles
from remem_cli.options.lab_options import DEFAULT_WORKERS
from remem_cli.output import backtests, printing
from remem_lab.backtest.backtesting import Backtest
from remem_lab.inputs.sources import Sources
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Evaluation, Rigour
from remem_lab.research.evaluation.workers import InThisProcess, open_workers

if TYPE_CHECKING:
    from remem_lab.llm.with_model import Agree


def run(
    plan: Backtest,
    market: Sequence[Candles],
    sources: Sources,
    rigour: Rigour,
    agree: Agree,
    workers: int = DEFAULT_WORKERS,
    dask: str | None = None,
) -> Evaluation:
    """With a language model there is no progress bar, as it may ask a question."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # polars' own handler does not end a wait
    if plan.llm and sources.replies:
        from remem_lab.llm.with_model import evaluate_with_model  # its clients are slow to import

        return evaluate_with_model(plan, market, sources.replies, agree, rigour)
    elsewhere = open_workers(workers, dask) if dask or workers > 1 else InThisProcess()
    with elsewhere as pool, printing.progress() as report:
        return evaluate(market, plan, pool, rigour, report)


def run_for_free(plan: Backtest, market: Sequence[Candles], sources: Sources, rigour: Rigour) -> Evaluation:
    return run(plan, market, sources, rigour, backtests.refusal(sources, "evaluate"))
