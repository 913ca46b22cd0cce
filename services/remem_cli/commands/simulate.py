"""`remem simulate`: serve the Binance stand-in."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.times import interval_name, iso
from remem_cli.commands.bot import LiveFromOption
from remem_cli.options.common import FundingOption, HistoryOption, VenueOption
from remem_cli.options.file_options import reads_files

if TYPE_CHECKING:
    from remem.files import ReadOptions


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Start")(reads_files(simulate))


def simulate(
    options: "ReadOptions",
    data: Annotated[
        list[Path] | None, typer.Option(help="Candle files or folders to replay. Repeatable.")
    ] = None,
    history: HistoryOption = None,
    venue: VenueOption = None,
    funding: FundingOption = None,
    speed: Annotated[str, typer.Option(metavar="N|max", help="Market seconds per second.")] = "60",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8100,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    seed: Annotated[int, typer.Option(min=0, help="The synthetic market's seed.")] = 0,
    days: Annotated[float, typer.Option(help="The synthetic market's length.")] = 90,
    symbols: Annotated[int, typer.Option(min=1, max=500, help="How many synthetic symbols.")] = 5,
    live_from: LiveFromOption = None,
    lockstep: Annotated[
        bool | None, typer.Option(help="Wait for the bot before each bar.", show_default="at --speed max")
    ] = None,
    quotes: Annotated[
        bool | None, typer.Option(help="Send bids and asks.", show_default="unless in lockstep")
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=VALUE]", help="Misbehave in this way. Repeatable.")
    ] = None,
) -> None:
    """Serve a stand-in for Binance, from candle files or a seeded synthetic market."""
    import asyncio

    from remem.runtime.web import listen, local_url, serve
    from remem.settings import Settings
    from remem.settings.loading import with_overrides
    from remem_cli.bot.scenarios import read_scenario
    from remem_simulator import Simulator, parse_speed
    from remem_simulator.faults import parse_fault

    pace = parse_speed(speed)
    exchange = with_overrides(Settings(), {"exchange.venue": venue}).exchange
    scenario = read_scenario(
        data,
        history,
        options,
        seed,
        live_from,
        days,
        symbols,
        is_futures=exchange.is_futures,
        funding=funding,
    )
    simulator = Simulator(scenario, pace, lockstep=lockstep, quotes=quotes)
    simulator.inject(**dict(map(parse_fault, fault or [])))
    listener = listen(host, port)
    its_venue = f"  export REMEM_EXCHANGE__VENUE={exchange.venue}\n" if exchange.is_futures else ""
    typer.echo(
        f"Serving a {scenario.source} market, live from {iso(scenario.live_from)}. To trade on it:\n"
        f"{its_venue}  export REMEM_EXCHANGE__REST_URL={local_url(listener)}\n"
        f"  export REMEM_EXCHANGE__LOCKSTEP={str(simulator.lockstep).lower()}\n"
        f"  export REMEM_MARKET__SYMBOLS={','.join(scenario.symbols)}\n"
        f"  export REMEM_MARKET__INTERVAL={interval_name(scenario.interval)}\n"
        "  remem run --home sim-home"
    )
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(simulator, listener))
