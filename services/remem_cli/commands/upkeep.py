"""Commands that check and move a home."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from remem.errors import UserError
from remem.home import Home
from remem_cli.options.common import ConfigOption, HomeOption, JsonOption, open_settings
from remem_cli.output.printing import console, require_writable, warn

Archive = Annotated[
    Path, typer.Argument(metavar="FILE.tar.gz", help="The backup, or - for standard output or input.")
]
KeptConfigOption = Annotated[
    Path | None,
    typer.Option("--config", help="The settings file to keep.", show_default="what the bot last ran with"),
]
DebateOption = Annotated[
    bool, typer.Option("--debate", help="Hold one real debate with each model. A paid model charges for it.")
]
NotifyOption = Annotated[
    bool, typer.Option("--notify", help="Send a test message to each notification channel.")
]

_THROUGH_A_PIPE = "Under Compose: `docker compose exec -T gateway remem backup - > bot.tar.gz`."


def register(app: typer.Typer) -> None:
    for command in (doctor, config, verify, backup, restore):
        app.command(rich_help_panel="Look after")(command)


def doctor(
    home: HomeOption = None,
    config: ConfigOption = None,
    debate: DebateOption = False,
    notify: NotifyOption = False,
) -> None:
    """Check the settings, the stores, the exchange, the clock and the language model."""
    import asyncio

    from remem_cli.doctor.checks import examine

    findings = asyncio.run(examine(Home.at(home), config, debate=debate, notify=notify))
    for finding in findings:
        style = {"ok": "green", "note": "yellow", "FAULT": "red"}[finding.level]
        console().print(f"{finding.level:<6}{finding.subject}: {finding.text}", style=style, soft_wrap=True)
    raise typer.Exit(any(finding.level == "FAULT" for finding in findings))


def config(home: HomeOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show the settings as TOML: what you set, and the defaults as comments. Secrets are hidden."""
    from remem.settings import listing

    settings = open_settings(config, Home.at(home))
    typer.echo(listing.as_json(settings) if as_json else listing.as_toml(settings))


def verify(home: HomeOption = None) -> None:
    """Check every file of a home, and audit the ledger. The bot may be running."""
    from remem_cli.home.audit import audit_home
    from remem_cli.home.damage import advice

    faults, summary = audit_home(Home.at(home))
    for fault in faults:
        typer.echo(f"FAULT {fault}")
    typer.echo(advice(faults) if faults else summary)
    raise typer.Exit(bool(faults))


def backup(out: Archive, home: HomeOption = None, config: KeptConfigOption = None) -> None:
    """Copy a bot into one file, with its settings and strategies. It may be running."""
    from remem_cli.home.backups import back_up, back_up_to_stream

    place = Home.at(home)
    if str(out) == "-":
        if sys.stdout.isatty():
            raise UserError(f"A backup is not text, so send it to a file with `>`. {_THROUGH_A_PIPE}")
        notes = back_up_to_stream(place, sys.stdout.buffer, config)
        typer.echo("\n".join([f"Saved {place.root} to standard output.", *notes]), err=True)
        return
    _require_a_safe_place(out, place)
    notes = back_up(place, out, config)
    typer.echo("\n".join([f"Saved {place.root} to {out} ({out.stat().st_size / 1e6:,.1f} MB).", *notes]))


def _require_a_safe_place(out: Path, home: Home) -> None:
    """Compose, which sets REMEM_CONFIG_DIR, deletes a home together with all that is in its volume."""
    is_in_the_home = out.resolve().is_relative_to(home.root.resolve())
    if is_in_the_home and os.environ.get("REMEM_CONFIG_DIR"):
        raise UserError(
            f"{out} is inside the home, and would be lost with it. Name another place. {_THROUGH_A_PIPE}"
        )
    try:
        require_writable(out)
    except UserError as error:
        raise UserError(f"{error} {_THROUGH_A_PIPE}") from None
    if is_in_the_home:
        warn([f"{out} is inside the home, and would be lost with it. Copy it elsewhere."])


def restore(archive: Archive, home: HomeOption = None) -> None:
    """Unpack a backup into a new or empty home."""
    from remem.settings.loading import home_files
    from remem_cli.home.backups import restore, restore_from_stream

    place = Home.at(home)
    if str(archive) == "-" and sys.stdin.isatty():
        raise UserError("Give the backup with `< bot.tar.gz`. Under Compose, add -T to `docker compose run`.")
    notes = restore_from_stream(sys.stdin.buffer, place) if str(archive) == "-" else restore(archive, place)
    settings = [f"Its settings are in {path}." for path in home_files(place.root) if path.is_file()]
    typer.echo(f"Restored to {place.root}. It gets a new login link when it starts.")
    for line in (*settings[:1], *notes):
        typer.echo(line)
