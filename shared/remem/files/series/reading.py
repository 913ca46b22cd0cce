"""A user's own series from a file, a folder or a data frame."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from remem.errors import UserError
from remem.files.candles.reading import as_polars
from remem.files.columns.forms import SERIES, Form
from remem.files.columns.layout import NoTable
from remem.files.columns.table import Table, table_from_frame, without_filler
from remem.files.findings import Findings, Tell, counted, warn
from remem.files.formats.sources import Source, sources_at
from remem.files.formats.tables import tables_in
from remem.files.options import INFER, ReadOptions
from remem.files.records import lacks_a_clock
from remem.files.series.timing import known_at
from remem.files.series.value_column import table_of_values
from remem.files.values.cells import BLANK, typed
from remem.market.series import Series
from remem.settings.series import SeriesSettings
from remem.text import first_few
from remem.times import DAY, iso

_OWN_OPTIONS = ("timezone", "day_first", "decimal", "skip_bad_rows")


def read_series(
    name: str,
    settings: SeriesSettings,
    options: ReadOptions = INFER,
    tell: Tell = warn,
    prepare: Callable[[Source], Source] = lambda source: source,
) -> Series:
    """The settings outrank `options`. `prepare` may change each file's bytes before they are parsed."""
    options = _options_for(settings, options)
    with _findings_on(name, tell) as findings:
        if not settings.path:
            raise UserError(f"It has no file. Give one with --series {name}=PATH, or as its `path`.")
        tables = []
        for source in map(prepare, sources_at(Path(settings.path))):
            with suppress(*(() if source.asked_for else (NoTable,))):
                tables.append(table_of_values(partial(_table_in, source, options, findings), name, settings))
        if not tables:
            raise UserError(f"{settings.path} holds no file with times and values.")
        return _series_of(tables, settings, options, findings)


def series_from_frame(name: str, frame: Any, settings: SeriesSettings) -> Series:
    """From a polars or pandas frame, or a pandas series, checked as a file is."""
    with _findings_on(name, warn) as findings:
        columns = as_polars(frame)

        def read(form: Form) -> Table:
            return without_filler(table_from_frame("the frame", columns, form), findings)

        table = table_of_values(read, name, settings)
        return _series_of([table], settings, _options_for(settings, INFER), findings)


@contextmanager
def _findings_on(name: str, tell: Tell) -> Iterator[Findings]:
    """Every note and error names the series."""
    try:
        yield (findings := Findings())
    except UserError as error:
        flags = any(f"--{key.replace('_', '-')}" in str(error) for key in _OWN_OPTIONS)
        keys = f" In [series.{name}], the keys are {', '.join(_OWN_OPTIONS)}." if flags else ""
        raise UserError(f"Series {name}: {error}{keys}") from None
    tell([f"Series {name}: {note}" for note in dict.fromkeys(findings.notes)])


def _options_for(settings: SeriesSettings, options: ReadOptions) -> ReadOptions:
    own = {key: value for key in _OWN_OPTIONS if (value := getattr(settings, key)) is not None}
    return replace(options, columns=(), **own)


def _table_in(source: Source, options: ReadOptions, findings: Findings, form: Form) -> Table:
    (_, table), *others = tables_in([replace(source, asked_for=True)], form, options, findings)
    if others:
        raise UserError(
            f"{source.path} has several sheets with times and values. Save the one that is meant."
        )
    return table


def _series_of(
    tables: list[Table], settings: SeriesSettings, options: ReadOptions, findings: Findings
) -> Series:
    _require_one_symbol(tables)
    frames = [rows for table in tables if (rows := _rows(table, options, findings)) is not None]
    rows = _distinct(pl.concat(frames), findings) if frames else pl.DataFrame()
    findings.settle(options.skip_bad_rows)
    if rows.is_empty():
        raise UserError(f"{tables[0].name} has no row with both a time and a value.")
    rows = rows.with_columns(known_at=known_at(rows, tables[0].layout, settings, findings))
    rows = rows.sort("known_at", "time")
    return Series(rows["known_at"].to_numpy(), rows["value"].to_numpy())


def _require_one_symbol(tables: Iterable[Table]) -> None:
    columns = (table.frame["symbol"].cast(pl.String) for table in tables if "symbol" in table.frame)
    if len(symbols := sorted({name for column in columns for name in column.drop_nulls().unique()})) > 1:
        raise UserError(f"It has rows of {first_few(symbols, 5)}. Give each symbol a series of its own.")


def _rows(table: Table, options: ReadOptions, findings: Findings) -> pl.DataFrame | None:
    text = pl.col("value").cast(pl.String)
    is_blank = table.frame.select(text.str.contains(BLANK).fill_null(True)).to_series()
    table = table.drop(is_blank, findings, "no value, skipped")
    frame = table.frame.with_columns(date_alone=lacks_a_clock(table))
    if not frame["value"].dtype.is_numeric():
        frame = frame.with_columns(text.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0"))
    frame = typed(replace(table, frame=frame), SERIES, options, findings).frame
    if frame.is_empty():
        return None
    at_midnight = pl.any_horizontal(pl.col("^(time|local)$") % DAY == 0)
    return frame.select(
        "time", "value", "date_alone", "row", file=pl.lit(table.name), at_midnight=at_midnight
    )


def _distinct(rows: pl.DataFrame, findings: Findings) -> pl.DataFrame:
    """Of two values for one time neither is taken, since the later may be a revision, known only since."""
    distinct = rows.unique(["time", "date_alone", "value"], keep="first", maintain_order=True)
    if dropped := rows.height - distinct.height:
        findings.notes.append(f"Dropped {counted(dropped, 'identical duplicate')}.")
    is_disputed = pl.len().over("time", "date_alone") > 1
    disputed = distinct.filter(is_disputed).sort("time", maintain_order=True)
    faults = (
        f"{file}, row {row}: the value {value:g} conflicts with another row for {iso(time)}"
        for file, row, value, time in disputed.select("file", "row", "value", "time").iter_rows()
    )
    findings.add_faults(disputed.height, faults)
    return distinct.filter(~is_disputed)
