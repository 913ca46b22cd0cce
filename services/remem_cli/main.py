"""The `remem` command."""

import gc
import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from remem.errors import Unavailable, UserError
from remem_cli import commands

app = typer.Typer(
    help="Paper-trade crypto with layered memory and debating characters. No real order is ever placed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"remem {version('remem-trader')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The matrices are small: more threads only spin, and take cores from the other services.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    # Looking for pydantic's plugins reads every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # At its default of 700, the collector spends a fifth of a backtest on objects that are still in use.
    gc.set_threshold(200_000)
    try:
        app(prog_name="remem")
    except (UserError, Unavailable) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the last collection, which takes half a second once torch is loaded
