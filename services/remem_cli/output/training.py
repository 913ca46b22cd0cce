"""Training as the terminal runs and shows it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from remem.errors import UserError
from remem.market.candles import Candles
from remem_cli.output import printing
from remem_lab.backtest import backtesting
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.backtest.result import describe_model
from remem_lab.reports.agent import updates_table
from remem_lab.reports.tables import model_sentence
from remem_lab.rl import require_extra
from remem_lab.rl.describing import describe_agent


def check_trainable(plan: Backtest) -> None:
    """Refuse a strategy that cannot be trained, before any data is read."""
    if plan.strategy not in ("hybrid", "rl"):
        raise UserError(f"There is nothing to train for {plan.strategy!r}. Give --strategy hybrid or rl.")
    if plan.needs_policy:
        return
    if not plan.trains_an_agent:
        raise UserError("Training starts from new weights. Leave out `model`, and name the file with --out.")
    require_extra("Training rl")


def train(plan: Backtest, market: Sequence[Candles], out: Path) -> dict[str, Any]:
    """Writes the checkpoint, and returns what it records."""
    with printing.progress() as report:
        if plan.trains_an_agent:
            agent = replace(plan, report=report).train_agent(market)
            agent.save(out)
            return describe_agent(agent)
        if plan.funding:
            typer.echo("Note: hybrid learns from prices and fees, so --funding is ignored.", err=True)
        policy = backtesting.train(
            market, HistoricalReplay(plan.settings, report=report, history=plan.history)
        )
        policy.save(out)
        return describe_model(policy)


def show(facts: Mapping[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
        return
    if "updates" in facts:
        table = updates_table(facts["updates"])
        printing.print_table(table.title, table.header, table.rows)
    typer.echo(f"{model_sentence(facts)}\nSaved to {out}.")
