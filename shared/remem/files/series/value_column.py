"""Finds the column of a series' values. It never chooses among several that may be meant."""

import re
from collections.abc import Callable
from dataclasses import replace

from remem.errors import UserError
from remem.files.columns.forms import CANDLES, SERIES, Form, is_an_index, match_titles, plain_title
from remem.files.columns.layout import Layout
from remem.files.columns.table import Table
from remem.settings.series import SeriesSettings
from remem.text import first_few

_TITLES_NAMED = 30


def table_of_values(read: Callable[[Form], Table], name: str, settings: SeriesSettings) -> Table:
    """`read` is called once to see the header, and again if another column is wanted than it took."""
    times = {"time": settings.time_column} if settings.time_column else {}
    form = replace(SERIES, given_titles=times)
    first = read(form)
    if first.layout.is_assumed:
        return _by_number(read, first, settings.column)
    title = settings.column or _only_title(first, name)
    if title == first.layout.titles["value"]:
        return first
    return read(replace(form, given_titles=times | {"value": title}))


def holds_candles(layout: Layout) -> bool:
    if layout.is_assumed:
        return layout.width >= len(CANDLES.required)
    return CANDLES.is_met_by({"time": 0} | match_titles([*layout.titles.values(), *layout.unread], CANDLES))


def _only_title(table: Table, name: str) -> str:
    taken = table.layout.titles["value"]
    titles = [taken, *table.layout.unread]
    if table.layout.columns["time"] and titles[1:] and is_an_index(titles[1]):
        del titles[1]
    others = [title for title in titles if not _is_of_times(title)] or [taken]
    named = [title for title in titles if plain_title(title) in ("value", plain_title(name))]
    if len(named) == 1 or len(others) == 1:
        return (named or others)[0]
    if holds_candles(table.layout):
        return titles[match_titles(titles, CANDLES)["close"]]
    raise UserError(
        f"{table.name} has several columns that may hold the values: {first_few(others, _TITLES_NAMED)}. "
        f"Choose one with --set 'series.{name}.column={others[0]}', or as `column` in [series.{name}]."
    )


def _is_of_times(title: str) -> bool:
    return "time" in match_titles(["value", title], SERIES)


def _by_number(read: Callable[[Form], Table], first: Table, column: str) -> Table:
    """In a table without a header, whose first column or two hold the time."""
    if not column and "next" not in first.layout.columns:
        return first
    earliest, width = first.layout.columns["value"] + 1, first.layout.width
    if not (re.fullmatch(r"[0-9]{1,5}", column) and earliest <= int(column) <= width):
        raise UserError(
            f"{first.name} has no header. Choose the values' `column` by its number, from {earliest} to "
            f"{width}. The close of Binance's candles is 5."
        )
    skipped = [f"column {number}" for number in range(earliest, int(column))]
    return read(replace(SERIES, by_position=(*skipped, "value")))
