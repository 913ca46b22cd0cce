"""The options that say which strategy to test, and with which parameters and settings."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.errors import UserError
from remem.home import Home
from remem_cli.options.common import open_settings

if TYPE_CHECKING:
    from remem.settings import Settings
    from remem_lab.backtest.backtesting import Backtest

StrategyOption = Annotated[
    str | None,
    typer.Option(
        "--strategy",
        metavar="NAME|FILE.py",
        help="What to test: a built-in strategy, such as hybrid, slow_trend, rl or sma, or your own file.",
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
SeriesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--series",
        metavar="NAME=PATH",
        help="A file of your own times and values, for market.series(NAME). Repeatable.",
    ),
]
GridOption = Annotated[
    list[str],
    typer.Option(
        "--grid",
        metavar="KEY=A,B,C",
        help="Values to try for a parameter or, with a dot, a setting. Repeat it for every combination.",
    ),
]
_GRID_VALUE = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^][]*\]|\{[^{}]*\}|[^,])+""")
"""A comma inside quotes or brackets is part of a value."""


def assignments(
    given: Sequence[str] | None,
    flag: str = "--set",
    form: str = "KEY=VALUE, such as days=60 or risk.stop_loss=0",
) -> dict[str, str]:
    found = {}
    for each in given or ():
        key, equals, value = each.partition("=")
        if not (key.strip() and equals):
            raise UserError(f"{flag} takes {form}, and not {each!r}.")
        found[key.strip()] = value
    return found


def parsed_assignments(sets: Sequence[str] | None) -> dict[str, object]:
    from remem.settings.loading import parse_value

    return {key: parse_value(text) for key, text in assignments(sets).items()}


def series_settings(series: Sequence[str] | None) -> dict[str, object]:
    from remem.settings.series import series_paths

    return series_paths(assignments(series, "--series", "NAME=PATH, such as funding=funding.csv"))


def grid_values(grids: Sequence[str], sets: Sequence[str] | None) -> dict[str, list[object]]:
    """A key that is given twice takes the values of both."""
    from remem.settings.loading import parse_value

    values: dict[str, list[object]] = {}
    for each in grids:
        ((key, text),) = assignments([each], "--grid", "KEY=A,B,C, such as days=10,20,40").items()
        if key in assignments(sets):
            raise UserError(f"{key} is in both --set and --grid. Give it in one of them.")
        words = filter(None, map(str.strip, _GRID_VALUE.findall(text)))
        values.setdefault(key, []).extend(map(parse_value, words))
    return values


def plan_backtest(
    config: Path | None,
    strategy: str | None,
    portfolio: str | None,
    sets: Sequence[str] | None,
    flags: Mapping[str, object],
    home: Home | None = None,
) -> Backtest:
    """`flags` are settings by dotted key. Those left at None are skipped. A portfolio may be the home's."""
    from remem_lab.backtest.backtesting import Backtest

    if strategy and portfolio:
        raise UserError("A portfolio has its own strategy. Give --strategy or --portfolio, but not both.")
    values = parsed_assignments(sets)
    settings = _settings(config, home if portfolio else None, flags, values)
    if not portfolio:
        return Backtest(settings, strategy or "hybrid").changed(values)
    return Backtest.of_portfolio(settings, portfolio).changed(_given(flags) | values)


def plan_portfolios(
    config: Path | None,
    home: Home,
    names: Sequence[str] | None,
    sets: Sequence[str] | None,
    flags: Mapping[str, object],
) -> dict[str, Backtest]:
    """Without names, all that the settings run."""
    from remem_lab.backtest.backtesting import Backtest, testable_portfolios

    values = parsed_assignments(sets)
    if key := next((key for key in values if "." not in key), None):
        raise UserError(
            f"{key} is a parameter, so say whose: --set portfolios.NAME.params.{key}={values[key]}."
        )
    settings = _settings(config, home, flags, values)
    return {
        name: Backtest.of_portfolio(settings, name).changed(_given(flags) | values)
        for name in names or testable_portfolios(settings)
    }


def _settings(
    config: Path | None, home: Home | None, flags: Mapping[str, object], values: Mapping[str, object]
) -> Settings:
    """With a home, they include what has been entered there."""
    from remem.settings.entries import EntryBook

    dotted = {key: each for key, each in values.items() if "." in key}
    settings = open_settings(config, home, dict(flags) | dotted)
    return EntryBook(home, settings).settings if home else settings


def _given(flags: Mapping[str, object]) -> dict[str, object]:
    return {key: each for key, each in flags.items() if each is not None}
