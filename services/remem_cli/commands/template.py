"""The command that gives a prompt template to edit."""

from pathlib import Path
from typing import Annotated

import typer

from remem.errors import UserError
from remem_cli.output.printing import write_file


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Research")(template)


def template(
    out: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Where to write it.")] = None,
) -> None:
    """Give the built-in prompt, as a Jinja template to edit and to name in `llm.template`."""
    from remem.llm.templates import built_in_source

    if out is None:
        typer.echo(built_in_source(), nl=False)
    elif out.exists():
        raise UserError(f"{out} exists already. Name another file, or delete that one first.")
    else:
        write_file(out, built_in_source().encode())
        typer.echo(f'Wrote {out}. Edit it, and set template = "{out}" under [llm] or an [llms.NAME] table.')
