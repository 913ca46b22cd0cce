"""Finds the column of symbols, under a title that is not known, that would tell conflicting bars apart."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import CANDLES, Form
from remem.files.columns.table import Table

ReadAgain = Callable[[Form], Iterable[Table]]

_MOST_TITLES = 30
_NO_SYMBOL = r"\d:\d\d|^[-+]?\d+[.,]\d+$"
"""A time of day, or an amount."""


def symbol_advice(tables: Sequence[Table], read_again: ReadAgain) -> str:
    """Empty if there is no such column. Only wanted columns are ever kept, so it takes a second reading."""
    titles = [*dict.fromkeys(title.strip() for table in tables for title in table.layout.unread)]
    others = {f"other{at}": title for at, title in enumerate(titles[:_MOST_TITLES])}
    # The conflict is the error to show, even where a pipe cannot be read twice.
    with suppress(UserError):
        for table in read_again(replace(CANDLES, given_titles=others)) if others else ():
            frame = table.frame.drop("row").unique()
            if fitting := [name for name in others if _tells_apart(frame, name)]:
                title = others[min(fitting, key=lambda name: frame[name].n_unique())]
                return (
                    f"The column {title!r} tells these rows apart. "
                    f"If it names their symbols, give --columns 'symbol={title}'."
                )
    return ""


def _tells_apart(frame: pl.DataFrame, name: str) -> bool:
    times, cells = frame.select("^(time|clock)$"), frame[name].cast(pl.String)
    are_names = 2 * cells.n_unique() <= len(cells) and not cells.str.contains(_NO_SYMBOL).any()
    return are_names and times.n_unique() < times.with_columns(cells).n_unique() == len(cells)
