"""Commands that check and move a home."""

from pathlib import Path
from typing import Annotated

import typer

from remem.home import Home
from remem_cli.options.common import ConfigOption, HomeOption, JsonOption, open_settings
from remem_cli.output.printing import console, require_writable

Archive = Annotated[Path, typer.Argument(metavar="FILE.tar.gz", help="The backup.")]
DebateOption = Annotated[
    bool, typer.Option("--debate", help="Hold one real debate with each model. A paid model charges for it.")
]
NotifyOption = Annotated[
    bool, typer.Option("--notify", help="Send a test message to each notification channel.")
]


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


def backup(out: Archive, home: HomeOption = None) -> None:
    """Copy a whole home into one file. The bot may be running."""
    from remem_cli.home.backups import back_up

    require_writable(out)
    back_up(place := Home.at(home), out)
    typer.echo(f"Saved {place.root} to {out} ({out.stat().st_size / 1e6:,.1f} MB).")


def restore(archive: Archive, home: HomeOption = None) -> None:
    """Unpack a backup into a new or empty home."""
    from remem_cli.home.backups import restore

    restore(archive, place := Home.at(home))
    typer.echo(f"Restored to {place.root}. It gets a new login link when it starts.")
