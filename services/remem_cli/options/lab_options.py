"""The options that the commands on past candles share."""

import os
from pathlib import Path
from typing import Annotated

import typer

_MEMORY = "Memory and debate"
DEFAULT_WORKERS = min(os.cpu_count() or 1, 4)
DEFAULT_REPLIES = Path("replies.sqlite3")


def _files(text: str) -> object:
    return typer.Option(metavar="FILE", help=f"{text} Repeatable.", rich_help_panel=_MEMORY)


From = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help="Trade from here. Earlier bars warm up.")
]
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Use only bars that open before this.")]
Model = Annotated[
    Path | None,
    typer.Option(help="A checkpoint. Without one, the first 60% or all before --from trains one."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Seeds the training.", show_default="0")]
Venue = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="binance-futures has shorts, funding and, with --set broker.max_leverage=N, leverage.",
        show_default="exchange.venue",
    ),
]
Cash = Annotated[str | None, typer.Option(metavar="N", help="Starting cash.", show_default="10000")]
Fee = Annotated[
    str | None,
    typer.Option(metavar="N", help="The fee on each fill.", show_default="10, or 5 on binance-futures"),
]
Slippage = Annotated[str | None, typer.Option(metavar="N", help="Slippage on each fill.", show_default="1")]
Exposure = Annotated[
    float | None, typer.Option(min=0, help="The most of equity to hold, in one symbol and in all.")
]
Quantity = Annotated[float | None, typer.Option(min=1e-12, help="For sma: a fixed amount to buy.")]
Folds = Annotated[int, typer.Option(min=1, max=50, help="Test periods, which share the last 60%.")]
Workers = Annotated[int, typer.Option(min=1, help="Local processes.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
ReportFile = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page with charts.")
]
Store = Annotated[bool, typer.Option(help="Keep the run in the home, for `remem runs`.")]

News = Annotated[list[Path] | None, _files("Headlines: time and title.")]
Sentiment = Annotated[list[Path] | None, _files("The Fear & Greed index: date and value.")]
Trades = Annotated[list[Path] | None, _files("Trading records: date, symbol, side and size.")]
Notes = Annotated[list[Path] | None, _files("Your own notes: time and text.")]
Llm = Annotated[bool, typer.Option("--llm", help="Let the language model debate.", rich_help_panel=_MEMORY)]
LlmName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Let one of the named models debate.", rich_help_panel=_MEMORY),
]
Debates = Annotated[
    Path | None,
    typer.Option(metavar="FILE.jsonl", help="Write its prompts and replies.", rich_help_panel=_MEMORY),
]
Replies = Annotated[
    Path,
    typer.Option(envvar="REMEM_REPLIES", help="Where its replies are recorded.", rich_help_panel=_MEMORY),
]
Yes = Annotated[bool, typer.Option("--yes", help="Agree to its cost.", rich_help_panel=_MEMORY)]


def as_settings(
    venue: str | None,
    fee_bps: str | None,
    slippage_bps: str | None,
    exposure: float | None = None,
    cash: str | None = None,
    seed: int | None = None,
) -> dict[str, object]:
    """By dotted key. None stands for a flag that was not given."""
    return {
        "exchange.venue": venue,
        "broker.cash": cash,
        "training.seed": seed,
        "broker.fee_bps": fee_bps,
        "broker.slippage_bps": slippage_bps,
        "risk.max_symbol_exposure": exposure,
        "risk.max_total_exposure": exposure,
    }
