"""Commands that ask or steer a running bot."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import typer

from remem_cli.options import HomeOption, JsonOption

_PANEL = "Watch and steer"
_COMMANDS = {
    "pause": "Stop trading. Decisions are still recorded, and stops still sell.",
    "resume": "Trade again after a pause or a flatten.",
    "flatten": "Sell every position and pause.",
    "clear-halt": "Lift a drawdown halt, and measure drawdown from today's equity.",
}


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=_PANEL)(status)
    app.command(rich_help_panel=_PANEL)(login)
    for command, description in _COMMANDS.items():
        app.command(command, help=description, rich_help_panel=_PANEL)(_control(command))


def status(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show the running bot's portfolio and health."""
    from remem.errors import Unavailable
    from remem_cli.client import GatewayClient
    from remem_cli.status_view import print_status

    client = GatewayClient.find(home)
    answers: dict[str, Any] = {"status": client.get("status"), "portfolio": None, "performance": None}
    if answers["status"]["state"]:
        with suppress(Unavailable):
            answers |= {
                "portfolio": client.get("portfolio"),
                "performance": client.get("performance", points=2),
            }
    if as_json:
        typer.echo(json.dumps(answers, indent=2))
    else:
        print_status(client.url, **answers)


def login(home: HomeOption = None) -> None:
    """Print the link that signs a browser in to the dashboard."""
    from remem_cli.client import GatewayClient
    from remem_gateway.access import login_link

    client = GatewayClient.find(home)
    typer.echo(login_link(client.url, client.home))


def _control(command: str) -> Callable[..., None]:
    def run(home: HomeOption = None) -> None:
        from remem_cli.client import GatewayClient
        from remem_cli.status_view import describe_state

        client = GatewayClient.find(home)
        portfolio = client.post(f"control/{command}")
        if command == "flatten":
            typer.echo("Every position is sold at the next bar.")
        typer.echo(f"The bot on {client.home.root} is {describe_state(portfolio)}")

    return run
