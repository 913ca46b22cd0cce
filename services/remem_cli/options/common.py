"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.home import Home

if TYPE_CHECKING:
    from remem.settings import Settings

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home", envvar="REMEM_HOME", help="The folder that holds all state.", show_default="~/.remem/live"
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", help="The settings file.", show_default="remem.toml, if there is one"),
]
DataOption = Annotated[
    list[Path], typer.Option("--data", help="A candle file or a folder of them. Repeatable.")
]
HistoryOption = Annotated[
    list[Path] | None,
    typer.Option(
        help="Daily bars of any symbol and date, to learn from as they close. Repeatable.",
        show_default="made from --data",
    ),
]
VenueOption = Annotated[
    str | None,
    typer.Option(
        "--venue",
        metavar="NAME",
        help="binance, binance.us or binance-futures.",
        show_default="exchange.venue",
    ),
]
FundingOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--funding",
        metavar="PATH",
        help="On binance-futures: a file of funding rates, or a folder of them. Repeatable.",
        show_default="0.01% in 8 hours",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]


def open_settings(config: Path | None, home: Home | None, flags: dict[str, object] | None = None) -> Settings:
    """`flags` has dotted keys, such as "broker.fee_bps". Those left at None are skipped."""
    from remem.settings import load_settings

    return load_settings(config, flags, home=home.root if home else None)
