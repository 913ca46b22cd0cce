"""Funding from files, folders and data frames."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from remem.errors import UserError
from remem.files.candles.bars import by_symbol
from remem.files.candles.reading import as_polars
from remem.files.columns.forms import CANDLES, FUNDING
from remem.files.columns.layout import LacksColumns, NoTable
from remem.files.columns.table import Table, table_from_frame, without_filler
from remem.files.findings import Findings, Tell, warn
from remem.files.formats.sources import Source, sources_at
from remem.files.formats.tables import tables_in
from remem.files.funding.settlements import settlements_in
from remem.files.funding.units import as_fractions, without_percent_signs
from remem.files.names import futures_kind, plain_symbol, says_funding, symbol_in
from remem.files.options import INFER, ReadOptions
from remem.files.values.cells import BLANK, refuse, typed
from remem.market.funding import Funding
from remem.times import MINUTE, iso

Part = tuple[str, pl.DataFrame]
"""A symbol, and some of its rows."""

_FREQTRADE = replace(FUNDING, spellings={**FUNDING.spellings, "rate": "fundingrate open"})
"""Its older files have the columns of candles, with the rate in `open`."""
_MARKS = replace(CANDLES, numbers=("open",))
_CONTRACT = re.compile(r"(?<=USD[TC])(PERP(ETUAL)?|SWAP|\.P)$")
_WIDEST_WITHOUT_A_HEADER = 3


def read_funding(
    paths: Sequence[Path], options: ReadOptions = INFER, tell: Tell = warn
) -> dict[str, Funding]:
    """By symbol. A folder's candles are left alone, and its mark candles give the marks that are lacking."""
    findings, parts, marks = Findings(), list[Part](), defaultdict[str, list[Source]](list)
    for source in chain.from_iterable(sources_at(Path(path)) for path in paths):
        if futures_kind(source.path) == "mark":
            marks[symbol_in(source.path)[0]].append(source)
            continue
        for table in _tables(source, options, findings):
            parts += _parts(table, source.path, options, findings)
    rows = _merged(parts, findings)
    found = {
        symbol: _funding(symbol, _with_marks(own, marks[symbol], options, findings))
        for symbol, own in rows.items()
    }
    findings.settle(options.skip_bad_rows)
    tell(dict.fromkeys(findings.notes))
    if paths and not found:
        raise UserError(
            f"There is no funding in {', '.join(map(str, paths))}. A file of it has columns for the time and "
            "the funding rate, and a name such as BTCUSDT-funding.csv. `remem data download` fetches it."
        )
    return found


def funding_from_frame(frame: Any, symbol: str | None = None) -> dict[str, Funding]:
    """From a polars or pandas frame, checked as a file is. Without `symbol`, it needs a column of them."""
    findings = Findings()
    table = without_filler(table_from_frame("the funding frame", as_polars(frame), FUNDING), findings)
    rows = _merged(_parts(table, PurePath(), ReadOptions(symbol=symbol), findings), findings)
    findings.settle(skip_bad_rows=False, way_out="Mend the frame")
    warn(findings.notes)
    return {name: _funding(name, own) for name, own in rows.items()}


def _tables(source: Source, options: ReadOptions, findings: Findings) -> list[Table]:
    """Among a folder's files, only one whose name says funding must hold it."""
    kind, must_hold_it = futures_kind(source.path), source.asked_for or says_funding(source.path.name)
    form = _FREQTRADE if kind == "funding_rate" else FUNDING
    if not must_hold_it:
        if kind:
            return []
        form = form if says_funding(source.path.parent.name) else replace(form, by_position=())
    with suppress(*(() if must_hold_it else (NoTable, LacksColumns))):
        tables = tables_in([replace(source, asked_for=True)], form, options, findings)
        return [_in_its_order(table, kind) for _, table in tables]
    return []


def _in_its_order(table: Table, kind: str) -> Table:
    """Without a header the time is followed by the rate and the mark, or by the archive's hours and rate."""
    if not table.layout.is_assumed or "mark" not in table.frame:
        return table
    if kind == "funding_rate":
        return replace(table, frame=table.frame.drop("mark"))
    if table.layout.width > _WIDEST_WITHOUT_A_HEADER + ("clock" in table.frame):
        raise NoTable(
            f"{table.name} has {table.layout.width} columns and no header, as candles do. If it holds "
            "funding, say what they are, with - for one to skip, as in --columns time,-,rate."
        )
    if table.frame["rate"].cast(pl.String).str.contains(r"^[1248](\.0+)?$").all():
        return replace(table, frame=table.frame.drop("rate").rename({"mark": "rate"}))
    return table


def _parts(table: Table, path: PurePath, options: ReadOptions, findings: Findings) -> Iterator[Part]:
    table = typed(without_percent_signs(_without_blanks(table, findings)), FUNDING, options, findings)
    if table.frame.is_empty():
        return
    table = refuse(as_fractions(table, findings), pl.col("mark") < 0, findings, "the mark price is negative")
    on_the_minute = (pl.col("time") + MINUTE // 2) // MINUTE * MINUTE
    table = replace(table, frame=table.frame.with_columns(on_the_minute).sort("time", maintain_order=True))
    for symbol, is_a_stand_in, own in by_symbol(table, path, findings):
        if is_a_stand_in and not options.symbol:
            raise UserError(
                f"{table.name} does not say whose funding it is. Add a column of symbols, give --symbol, or "
                "name a file as in BTCUSDT-funding.csv."
            )
        name = plain_symbol(options.symbol or "") if is_a_stand_in else _CONTRACT.sub("", symbol)
        rows = settlements_in(own, findings).frame
        yield name, rows.select("time", "rate", "mark", row=pl.col("row").cast(int), file=pl.lit(table.name))


def _without_blanks(table: Table, findings: Findings) -> Table:
    """Binance leaves the mark of an old settlement empty."""

    def is_blank(field: str) -> pl.Expr:
        return pl.col(field).cast(pl.String).str.contains(BLANK).fill_null(True)

    table = table.drop(table.frame.select(is_blank("rate")).to_series(), findings, "no rate, skipped")
    if "mark" not in table.frame:
        return replace(table, frame=table.frame.with_columns(mark=0.0))
    zero = pl.lit(0).cast(table.frame["mark"].dtype, strict=False)
    marks = pl.when(is_blank("mark")).then(zero).otherwise("mark")
    return replace(table, frame=table.frame.with_columns(mark=marks))


def _merged(parts: Iterable[Part], findings: Findings) -> dict[str, pl.DataFrame]:
    """Files may overlap. No version of a disputed settlement is kept."""
    frames = defaultdict[str, list[pl.DataFrame]](list)
    for symbol, rows in parts:
        frames[symbol].append(rows)
    merged, rate = {}, pl.col("rate")
    is_disputed = (rate.max() - rate.min()).over("time") > 1e-9
    for symbol, own in sorted(frames.items()):
        rows = pl.concat(own).sort("time", "mark", descending=[False, True], maintain_order=True)
        disputed = rows.filter(is_disputed)
        faults = (
            f"{file}, row {row}: the rate {value:g} conflicts with another of {symbol} for {iso(time)}"
            for time, value, _, row, file in disputed.iter_rows()
        )
        findings.add_faults(disputed.height, faults)
        if (rows := rows.filter(~is_disputed)).height:
            merged[symbol] = rows.unique("time", keep="first", maintain_order=True)
    return merged


def _with_marks(
    rows: pl.DataFrame, sources: Sequence[Source], options: ReadOptions, findings: Findings
) -> pl.DataFrame:
    """The mark at a settlement is the open of the mark candle that begins with it."""
    tables = [
        typed(table, _MARKS, options, findings) for _, table in tables_in(sources, _MARKS, options, findings)
    ]
    if not (opens := [table.frame.select("time", "open") for table in tables if table.frame.height]):
        return rows
    known = pl.concat(opens).filter(pl.col("open") > 0).unique("time", keep="first")
    mark = pl.when(pl.col("mark") > 0).then("mark").otherwise(pl.col("open").fill_null(0))
    return rows.join(known, "time", "left", maintain_order="left").with_columns(mark=mark)


def _funding(symbol: str, rows: pl.DataFrame) -> Funding:
    return Funding(symbol, *(rows[field].to_numpy() for field in ("time", "rate", "mark")))
