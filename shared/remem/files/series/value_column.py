"""Finds the column of a series' values. It never chooses among several that may be meant."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import CANDLES, SERIES, Form, is_an_index, match_titles, plain_title
from remem.files.columns.layout import Layout
from remem.files.columns.table import Table
from remem.settings.series import SeriesSettings
from remem.text import first_few

_TITLES_NAMED, _MOST_TRIED = 30, 8
_NUMBER = r"(?i)^(\W*\d[\W\d]*(e[-+]?\d+|[a-z]{1,4})?|true|false)$"


def table_of_values(read: Callable[[Form], Table], name: str, settings: SeriesSettings) -> Table:
    """`read` is called once to see the header, and again for each other column that is looked at."""
    times = {"time": settings.time_column} if settings.time_column else {}
    form = replace(SERIES, given_titles=times)
    first = read(form)
    if first.layout.is_assumed:
        return _by_number(read, first, settings.column)

    def with_values_in(title: str) -> Table:
        is_first = title == first.layout.titles["value"]
        return first if is_first else read(replace(form, given_titles=times | {"value": title}))

    if settings.column:
        return with_values_in(settings.column)
    titles = _likely_titles(first.layout, name)
    if 1 < len(titles) <= _MOST_TRIED:
        titles = [title for title in titles if _has_numbers(with_values_in(title))] or titles
    if len(titles) > 1:
        raise UserError(
            f"{first.name} has several columns that may hold the values: {first_few(titles, _TITLES_NAMED)}. "
            f"Choose one with --set 'series.{name}.column={titles[0]}', or as `column` in [series.{name}]."
        )
    return with_values_in(titles[0])


def holds_candles(layout: Layout) -> bool:
    if layout.is_assumed:
        return layout.width >= len(CANDLES.required)
    return CANDLES.is_met_by({"time": 0} | match_titles([*layout.titles.values(), *layout.unread], CANDLES))


def _likely_titles(layout: Layout, name: str) -> list[str]:
    taken = layout.titles["value"]
    titles = [taken, *layout.unread]
    if layout.columns["time"] and layout.unread and is_an_index(layout.unread[0]):
        del titles[1]
    if named := [title for title in titles if plain_title(title) in ("value", plain_title(name))]:
        return named
    if holds_candles(layout) and (close := match_titles(titles, CANDLES).get("close")) is not None:
        return [titles[close]]
    return [title for title in titles if not _is_of_times(title)] or [taken]


def _has_numbers(table: Table) -> bool:
    return table.frame["value"].cast(pl.String).str.contains(_NUMBER).any()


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
