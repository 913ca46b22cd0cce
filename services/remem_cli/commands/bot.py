"""Commands that start the bot."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.home import Home
from remem_cli.options.common import (
    ConfigOption,
    FundingOption,
    HistoryOption,
    HomeOption,
    VenueOption,
    open_settings,
)
from remem_cli.options.file_options import reads_files

if TYPE_CHECKING:
    from remem.files import ReadOptions

PortOption = Annotated[
    int | None, typer.Option(min=0, max=65535, help="The dashboard's port.", show_default="8000")
]
LiveFromOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Where history ends and trading starts.")
]


def register(app: typer.Typer) -> None:
    for command in (run, reads_files(demo), serve):
        app.command(rich_help_panel="Start")(command)


def run(home: HomeOption = None, port: PortOption = None, config: ConfigOption = None) -> None:
    """Paper-trade the live market, with every service in this process."""
    from remem_cli.bot.running import run_bot

    folder = Home.at(home)
    run_bot(open_settings(config, folder, {"gateway.port": port}), folder, config)


def demo(
    options: "ReadOptions",
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="Candle files or folders to replay. Repeatable.", show_default="a synthetic market"
        ),
    ] = None,
    history: HistoryOption = None,
    venue: VenueOption = None,
    funding: FundingOption = None,
    live_from: LiveFromOption = None,
    speed: Annotated[str, typer.Option(metavar="N|max", help="Market seconds per second, at most.")] = "600",
    port: PortOption = None,
    home: Annotated[
        Path | None, typer.Option(help="The folder that holds all state.", show_default="~/.remem/demo")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the synthetic market and the training.")] = 0,
    config: ConfigOption = None,
) -> None:
    """Run the real bot on a simulated market. It needs no network and no key."""
    typer.echo("Starting the demo. Its link follows once the bot has warmed up.")
    from remem_cli.bot.demo import run_demo
    from remem_cli.bot.scenarios import read_scenario
    from remem_simulator import parse_speed

    pace = parse_speed(speed)
    settings = open_settings(config, Home.at(home, "demo"), {"exchange.venue": venue})
    watch, exchange = settings.market.watch, settings.exchange
    scenario = read_scenario(
        data, history, options, seed, live_from, watch=watch, is_futures=exchange.is_futures, funding=funding
    )
    run_demo(scenario, pace, seed, home, port, config, own_history=bool(history), venue=exchange.venue)


def serve(
    name: Annotated[str, typer.Argument(help="feed, memory, reasoning, executor, lab or gateway.")],
    home: HomeOption = None,
    port: PortOption = None,
    config: ConfigOption = None,
) -> None:
    """Run one service. The services share a home and a Redis server."""
    from remem_cli.bot.running import run_service

    folder = Home.at(home)
    run_service(name, open_settings(config, folder, {"gateway.port": port}), folder, config)
