"""The options that say which strategy to test, and with which parameters and settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem_cli.options import open_settings

if TYPE_CHECKING:
    from remem_lab.backtesting import Backtest

StrategyOption = Annotated[
    str | None,
    typer.Option(
        "--strategy",
        metavar="NAME|FILE.py",
        help="What to test: a built-in strategy, such as hybrid, slow_trend, sma or hold, or your own file.",
        show_default="hybrid",
    ),
]
PortfolioOption = Annotated[
    str | None,
    typer.Option(
        "--portfolio", metavar="NAME", help="Test a portfolio of the settings, with its own limits."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="A parameter of the strategy or, with a dot, a setting such as risk.stop_loss. Repeatable.",
    ),
]


def assignments(given: Sequence[str] | None, flag: str = "--set") -> dict[str, str]:
    from remem.errors import UserError

    found = {}
    for each in given or ():
        key, equals, value = each.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"{flag} takes KEY=VALUE, such as days=60 or risk.stop_loss=0, and not {each!r}.")
        found[key.strip()] = value
    return found


def plan_backtest(
    config: Path | None,
    strategy: str | None,
    portfolio: str | None,
    sets: Sequence[str] | None,
    flags: Mapping[str, object],
) -> Backtest:
    """`flags` are settings by dotted key. Those left at None are skipped."""
    from remem.errors import UserError
    from remem.settings.loading import parse_value
    from remem_lab.backtesting import Backtest

    if strategy and portfolio:
        raise UserError("A portfolio has its own strategy. Give --strategy or --portfolio, but not both.")
    values = {key: parse_value(text) for key, text in assignments(sets).items()}
    settings = open_settings(
        config, flags=dict(flags) | {key: each for key, each in values.items() if "." in key}
    )
    if not portfolio:
        return Backtest(settings, strategy or "hybrid").changed(values)
    flagged = {key: each for key, each in flags.items() if each is not None}
    return Backtest.of_portfolio(settings, portfolio).changed(flagged | values)
