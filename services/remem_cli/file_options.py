"""The options of every command that reads a user's files. Each is a field of `ReadOptions`."""

from typing import Annotated

import typer

_PANEL = "Reading files"

SymbolOption = Annotated[
    str | None,
    typer.Option("--symbol", help="Name the candles, or pick one symbol of several.", rich_help_panel=_PANEL),
]
IntervalOption = Annotated[
    str | None,
    typer.Option(
        "--interval", help="The bar interval, such as 5m, or the one to pick.", rich_help_panel=_PANEL
    ),
]
DayFirstOption = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read 01/02/2024.", rich_help_panel=_PANEL),
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        help="The zone of times that state none, such as Europe/Berlin or +07:00.",
        show_default="UTC",
        rich_help_panel=_PANEL,
    ),
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark: . or ,", rich_help_panel=_PANEL)
]
SkipBadRowsOption = Annotated[
    bool,
    typer.Option(
        "--skip-bad-rows",
        help="Leave out unreadable, impossible and conflicting rows instead of stopping.",
        rich_help_panel=_PANEL,
    ),
]
