"""`remem data`: inspect, import, download and make up candles."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.home import Home
from remem.times import HOUR, interval_name, iso
from remem_cli.options.common import ConfigOption, HomeOption, JsonOption, VenueOption, open_settings
from remem_cli.options.file_options import reads_files

if TYPE_CHECKING:
    from remem.files import ReadOptions

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Candle files, or folders of them.")]

_SAMPLE_SYMBOLS = ("BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT")
_SAMPLE_DAYS = 731


def register(app: typer.Typer) -> None:
    data = typer.Typer(help="Inspect, import, download and make up candles.", no_args_is_help=True)
    data.command()(reads_files(inspect))
    data.command("import")(reads_files(import_))
    data.command()(download)
    data.command()(sample)
    app.add_typer(data, name="data", rich_help_panel="Research")


def inspect(
    options: ReadOptions,
    files: Files,
    as_json: JsonOption = False,
) -> None:
    """Show what a file holds: symbol, interval, range, holes and duplicates."""
    from remem.files import survey_candles
    from remem.files.summary import json_summary, text_summary

    surveys, notes = survey_candles(files, options)
    print((json_summary if as_json else text_summary)(surveys, notes))


def import_(
    options: ReadOptions,
    files: Files,
    home: HomeOption = None,
) -> None:
    """Add candles to a home's history. Candles that it already holds are never changed."""
    from remem.files import read_candles
    from remem_feed.destinations import home_store, import_candles

    series = read_candles(files, options)
    place = Home.at(home)
    with home_store(place, series[0].interval) as store:
        added = import_candles(store, series, options.skip_bad_rows)
    for candles, new in zip(series, added, strict=True):
        name = f"{candles.symbol} {interval_name(candles.interval)}"
        print(f"{name}: {new:,} bars added to {place.root}, {len(candles) - new:,} already there")


def download(
    symbols: Annotated[
        list[str] | None,
        typer.Option("--symbol", help="A symbol to fetch. Repeatable.", show_default="traded and watched"),
    ] = None,
    interval: Annotated[
        str | None, typer.Option(help="The bar interval.", show_default="market.interval")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="The first time, UTC.", show_default="what a first start fetches"),
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", help="The end, not included.", show_default="now")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write files to this folder, not to the home.")] = None,
    venue: VenueOption = None,
    home: HomeOption = None,
    config: ConfigOption = None,
) -> None:
    """Fetch candles, and perpetuals' funding, from Binance. Run it again to resume or to catch up."""
    import asyncio

    from remem_cli.output.downloading import download_with_progress
    from remem_feed.destinations import CandleFolder, home_store

    place = Home.at(home)
    chosen = (
        {"market.symbols": ",".join(symbols), "market.universe": 0, "market.watch": []} if symbols else {}
    )
    settings = open_settings(config, place, {**chosen, "market.interval": interval, "exchange.venue": venue})
    bars = settings.timescale.interval
    with nullcontext(CandleFolder(out.expanduser(), bars)) if out else home_store(place, bars) as destination:
        asyncio.run(download_with_progress(settings, destination, start, end))
    print(f"The candles are in {out or place.root}.")
    if settings.exchange.is_futures:
        read = f"Read them with --venue {settings.exchange.venue} --data {out} --funding {out}."
        print(read if out else "The bot fetches their funding when it starts.")


def sample(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder to write them to.")],
) -> None:
    """Write two years of made-up hourly candles, to try backtests with no network."""
    from remem.files.made_up import SAMPLE_VENUE
    from remem_feed.destinations import CandleFolder
    from remem_simulator.synthetic import synthetic_market

    folder = CandleFolder(out.expanduser(), HOUR)
    folder.require_no_strangers()
    folder.claim_venue(SAMPLE_VENUE)
    market = synthetic_market(0, _SAMPLE_DAYS, _SAMPLE_SYMBOLS, interval=HOUR)
    for candles in market:
        folder.add(candles)
    first, last = (iso(time)[:10] for time in market[0].open_time[[0, -1]].tolist())
    print(
        f"{out} has hourly candles of {', '.join(_SAMPLE_SYMBOLS)}, from {first} to {last}.\n"
        "These prices are made up, so a result on them says nothing about a real market.\n"
        f"Read them with --data {out}. For real ones, run `remem data download` with another --out."
    )
