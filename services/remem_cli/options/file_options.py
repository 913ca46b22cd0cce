"""The options of every command that reads a user's files. Each is a field of `ReadOptions`."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "symbol": (str | None, "--symbol", "Name the candles, or pick one symbol of several."),
    "interval": (str | None, "--interval", "The bar interval, such as 5m, or the one to pick."),
    "day_first": (bool | None, "--day-first/--month-first", "How to read 01/02/2024."),
    "timezone": (str | None, "--timezone", "The zone of times that state none, if it is not UTC."),
    "decimal": (str | None, "--decimal", "The decimal mark: . or ,"),
    "columns": (
        list[str] | None,
        "--columns",
        "What the columns hold: in order, as time,low,high,open,close (- skips one), or by title, as "
        "close=Last. Repeat it for another kind of file.",
    ),
    "encoding": (str | None, "--encoding", "The text's encoding, such as cp1250, if it is misread."),
    "skip_bad_rows": (bool, "--skip-bad-rows", "Leave out unreadable, impossible and conflicting rows."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options, and passes them to its first parameter as one `ReadOptions`."""

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        from remem.files import ReadOptions

        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(ReadOptions(**given), **arguments)

    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if kind is bool else None,
            annotation=Annotated[kind, typer.Option(flag, help=text, rich_help_panel="Reading files")],
        )
        for name, (kind, flag, text) in _OPTIONS.items()
    ]
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *added]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return wrapped
