"""Prints the gateway's answers for `remem status`."""

from decimal import Decimal
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

Json = dict[str, Any]

_SOURCES = {"synthetic": "a synthetic market", "replay": "a replay", "exchange": "the live market"}


def describe_state(portfolio: Json) -> str:
    """The end of a sentence that begins "The bot is"."""
    pause = "paused until `remem resume`"
    if portfolio["state"] == "active":
        return f"{pause}." if portfolio["paused"] else "active."
    state = "halted until `remem clear-halt`" if portfolio["state"] == "halted" else "only selling for today"
    return f"{state}{f', and {pause}' if portfolio['paused'] else ''}. {portfolio['state_reason']}"


def print_status(url: str, status: Json, portfolio: Json | None, performance: Json | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_headline(url, status), style="bold", soft_wrap=True)
    if portfolio:
        console.print(f"The bot is {describe_state(portfolio)}", _totals(portfolio), sep="\n", soft_wrap=True)
        console.print(_positions(portfolio) if portfolio["positions"] else "No open positions.")
    if performance and performance["standings"]:
        console.print(_standings(performance))
    for sentence in status["degraded"]:
        console.print(f"Degraded: {sentence}", style="yellow", soft_wrap=True)


def _headline(url: str, status: Json) -> str:
    text = status["phase"].capitalize()
    if progress := status["progress"]:
        text += f" ({progress['label']}: {progress['done']:,} of {progress['total']:,})"
    if status["source"]:
        text += f", on {_SOURCES[status['source']]} at {status['market_time']}"
    return f"{text}. Dashboard: {url}"


def _money(amount: str, sign: str = "") -> str:
    return format(Decimal(amount), f"{sign},.2f")


def _totals(portfolio: Json) -> str:
    change = Decimal(portfolio["equity"]) / Decimal(portfolio["starting_cash"]) - 1
    return (
        f"Equity {_money(portfolio['equity'])} {portfolio['currency']} ({change:+.2%}), "
        f"cash {_money(portfolio['cash'])}, costs {_money(portfolio['costs'])}, "
        f"drawdown {portfolio['drawdown']:.2%}.\n"
        f"{portfolio['decisions']:,} decisions, {portfolio['fills']:,} fills."
    )


def _table(first: str, *figures: str) -> Table:
    columns = (Column(name, justify="right", overflow="fold") for name in figures)
    return Table(first, *columns, box=box.SIMPLE_HEAD)


def _positions(portfolio: Json) -> Table:
    table = _table("Position", "Quantity", "Price", "Value", "Share", "Unrealised")
    for held in portfolio["positions"]:
        name = held["symbol"] + (" (dust)" if held["dust"] else "")
        figures = _money(held["value"]), f"{held['weight']:.1%}", _money(held["unrealised"], "+")
        table.add_row(name, held["quantity"], held["price"], *figures)
    return table


def _standings(performance: Json) -> Table:
    table = _table("Portfolio", "Net return", "Costs", "Max drawdown", "Exposure", "Fills")
    for row in performance["standings"]:
        figures = f"{row['costs']:.2%}", f"{row['max_drawdown']:.2%}", f"{row['mean_exposure']:.0%}"
        table.add_row(row["portfolio"], f"{row['net_return']:+.2%}", *figures, f"{row['fills']:,}")
    return table
