"""Commands for the tokens of agents and of readers. They need no running bot."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from remem.errors import UserError
from remem.home import Home
from remem_cli.options.common import ConfigOption, HomeOption, JsonOption, open_settings

_LOCAL_READS = (
    "Since a link needs a proxy, reading on this machine now needs a token too, unless "
    "gateway.keep_local_reads is set."
)


def register(app: typer.Typer) -> None:
    tokens = typer.Typer(help="Make and revoke agents' tokens and read-only links.", no_args_is_help=True)
    tokens.command()(create)
    tokens.command("list")(list_)
    tokens.command()(revoke)
    app.add_typer(tokens, name="token", rich_help_panel="Watch and steer")


def create(
    portfolio: Annotated[
        str | None, typer.Option(metavar="NAME", help="For the agent that runs this `external` portfolio.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="For showing the results.")] = False,
    label: Annotated[str, typer.Option(help="Whom it is for.")] = "",
    home: HomeOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print it this once."""
    from remem_cli.bot.client import GatewayClient, NotRunning

    if bool(portfolio) == read_only:
        raise UserError("Give --portfolio NAME or --read-only, one of the two.")
    try:
        issued = GatewayClient.find(home).post("tokens", {"portfolio": portfolio or None, "label": label})
    except NotRunning as stopped:
        issued = _create_unattended(_existing(stopped.home), config, portfolio or None, label)
    if as_json:
        typer.echo(json.dumps(issued, indent=2))
        return
    typer.echo(issued["token"])
    notes = [f"It is not shown again. `remem token revoke {issued['id']}` ends it."]
    if read_only:
        notes = [f"The read-only link: {issued['link']}", *notes, _LOCAL_READS]
    typer.echo("\n".join(notes), err=True)


def list_(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """List the tokens that are in force, newest first."""
    from remem_cli.output.printing import print_table
    from remem_gateway.access.tokens import Tokens

    tokens = [*map(_as_json, Tokens(_home_meant(home)).all()[::-1])]
    if as_json:
        typer.echo(json.dumps({"items": tokens}, indent=2))
    elif tokens:
        rows = ([each["id"], _opens(each), each["created_at"], each["label"]] for each in tokens)
        print_table("", ["Id", "For", "Made", "Label"], rows, text=True)
    else:
        typer.echo("There are no tokens. `remem token create` makes one.")


def revoke(
    id: Annotated[str | None, typer.Argument(help="As `remem token list` shows it, or the token.")] = None,
    portfolio: Annotated[str | None, typer.Option(metavar="NAME", help="All of this portfolio's.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="All that are read-only.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """End a token at once."""
    from remem_gateway.access.tokens import Tokens

    if bool(id) + bool(portfolio) + read_only != 1:
        raise UserError("Give a token's id, --portfolio NAME or --read-only, one of the three.")
    tokens = Tokens(_home_meant(home))
    named = id and (tokens.by_id(id) or tokens.find(id))
    ended = tokens.revoke(lambda token: token == named if id else token.portfolio == (portfolio or None))
    if not (revoked := [*map(_as_json, ended)]):
        raise UserError("There is no such token. `remem token list` shows those in force.")
    lines = (f"Revoked {each['id']} ({_opens(each)})." for each in revoked)
    typer.echo(json.dumps({"items": revoked}, indent=2) if as_json else "\n".join(lines))


def _create_unattended(home: Home, config: Path | None, portfolio: str | None, label: str) -> dict[str, Any]:
    from remem.settings.entries import EntryBook
    from remem_gateway.access.issuing import issue
    from remem_gateway.access.tokens import Tokens

    settings = EntryBook(home, open_settings(config, home)).settings
    url = f"http://localhost:{settings.gateway.port}"
    return _as_json(issue(Tokens(home), settings, url, portfolio, label))


def _home_meant(folder: Path | None) -> Home:
    """That of the running bot, which may be a demo. With none running, the live one."""
    from remem_cli.bot.client import GatewayClient, NotRunning

    if folder:  # a bot that hangs must not keep a token from being revoked
        return _existing(Home.at(folder))
    try:
        return GatewayClient.find(None).home
    except NotRunning as stopped:
        return _existing(stopped.home)


def _existing(home: Home) -> Home:
    if not home.root.is_dir():
        raise UserError(
            f"There is no home at {home.root}. Start a bot first, or name its folder with --home."
        )
    return home


def _as_json(token: Any) -> dict[str, Any]:
    from remem_gateway.views import shown

    return shown(token).model_dump(mode="json")


def _opens(token: dict[str, Any]) -> str:
    return f"portfolio {token['portfolio']}" if token["portfolio"] else "read-only"
