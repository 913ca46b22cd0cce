"""Commands that ask or steer a running bot."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from remem.errors import Unavailable
from remem_cli.options.common import HomeOption, JsonOption

_PANEL = "Watch and steer"
_COMMANDS = {
    "pause": "Stop trading, and cancel the strategy's pending orders. Stops and risk exits still close.",
    "resume": "Trade again after a pause or a flatten. A symbol's own pause stays until --symbol names it.",
    "flatten": "Close every position and pause.",
}
PortfolioOption = Annotated[str, typer.Option("--portfolio", metavar="NAME", help="Which portfolio.")]
AllOption = Annotated[bool, typer.Option("--all", help="Every portfolio that is running.")]


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=_PANEL)(status)
    app.command(rich_help_panel=_PANEL)(login)
    for command, description in _COMMANDS.items():
        app.command(command, help=description, rich_help_panel=_PANEL)(_control(command))
    app.command(rich_help_panel=_PANEL)(clear_halt)
    app.command(rich_help_panel=_PANEL)(close)


def status(home: HomeOption = None, portfolio: PortfolioOption = "main", as_json: JsonOption = False) -> None:
    """Show a portfolio, the standings of all, the forecasters' skill, and the running bot's health."""
    from remem_cli.bot.client import GatewayClient
    from remem_cli.output.status_view import print_status

    client = GatewayClient.find(home)
    answers: dict[str, Any] = {
        "status": client.get("status"),
        "portfolio": None,
        "performance": None,
        "skill": None,
    }
    if answers["status"]["state"]:
        with suppress(Unavailable):
            answers |= {
                "portfolio": client.get("portfolio", portfolio=portfolio),
                "performance": client.get("performance", points=2),
            }
        with suppress(Unavailable):
            answers["skill"] = client.get("skill")
    if as_json:
        typer.echo(json.dumps(answers, indent=2))
    else:
        print_status(client.url, **answers)


def login(home: HomeOption = None) -> None:
    """Print the link that signs a browser in to the dashboard."""
    from remem_cli.bot.client import GatewayClient
    from remem_gateway.access.tokens import login_link

    client = GatewayClient.find(home)
    typer.echo(login_link(client.url, client.home.secret()))


def close(
    symbol: Annotated[str, typer.Argument(help="Such as LUNAUSDT.")],
    home: HomeOption = None,
    portfolio: PortfolioOption = "main",
    every: AllOption = False,
) -> None:
    """Close a position that no longer trades, at its last price."""
    _steer("close", home, portfolio, every, symbol)


def clear_halt(
    home: HomeOption = None, portfolio: PortfolioOption = "main", every: AllOption = False
) -> None:
    """Lift a drawdown halt, and measure drawdown from today's equity."""
    _steer("clear-halt", home, portfolio, every, None)


def _control(command: str) -> Callable[..., None]:
    def run(
        home: HomeOption = None,
        portfolio: PortfolioOption = "main",
        every: AllOption = False,
        symbol: Annotated[str | None, typer.Option(help="Act on this symbol alone.")] = None,
    ) -> None:
        _steer(command, home, portfolio, every, symbol)

    return run


def _steer(command: str, home: Path | None, portfolio: str, every: bool, symbol: str | None) -> None:
    from remem_cli.bot.client import GatewayClient
    from remem_cli.output.status_view import describe_state

    client = GatewayClient.find(home)
    names = [each["name"] for each in client.get("portfolios")["items"]] if every else [portfolio]
    for name in names:
        answer = client.post(f"control/{command}", portfolio=name, symbol=symbol)
        who = f"The bot on {client.home.root}" if name == "main" and not every else f"Portfolio {name}"
        typer.echo(f"{answer['message']}\n{who} is {describe_state(answer)}")
