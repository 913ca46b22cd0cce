"""Candles from files, folders and data frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from remem.errors import UserError
from remem.files.candles.bars import SymbolRows, checked, rows_by_symbol
from remem.files.candles.grid import find_holes
from remem.files.candles.merge import merge
from remem.files.candles.unread_symbols import ReadAgain, symbol_advice
from remem.files.columns.forms import CANDLES, Form
from remem.files.columns.table import Table, table_from_frame, without_filler
from remem.files.findings import Findings, counted, warn
from remem.files.formats.sources import Source, sources_at, unpack
from remem.files.formats.tables import tables_in
from remem.files.names import futures_kind, plain_symbol, says_funding
from remem.files.options import INFER, ReadOptions
from remem.market.candles import Candles
from remem.times import interval_name, iso, parse_interval


@dataclass(frozen=True)
class Survey:
    """One symbol's candles, and what was odd about them."""

    candles: Candles
    duplicates: int
    holes: list[tuple[int, int]]
    """The open time of each hole's first missing bar, and how many are missing."""

    @property
    def missing(self) -> int:
        return sum(count for _, count in self.holes)

    def remarks(self) -> list[str]:
        symbol, remarks = self.candles.symbol, []
        if self.duplicates:
            remarks.append(f"{symbol}: dropped {counted(self.duplicates, 'identical duplicate')}.")
        if self.holes:
            start, count = max(self.holes, key=lambda hole: hole[1])
            remarks.append(
                f"{symbol}: {counted(self.missing, 'bar')} missing in {counted(len(self.holes), 'hole')}, "
                f"not filled in. The longest is {counted(count, 'bar')} from {iso(start)}."
            )
        return remarks


def read_candles(paths: Sequence[Path], options: ReadOptions = INFER) -> list[Candles]:
    """One series for each symbol, in order of name. Whatever was odd is logged as a warning."""
    return _announce(*survey_candles(paths, options))


def survey_candles(paths: Sequence[Path], options: ReadOptions = INFER) -> tuple[list[Survey], list[str]]:
    """What `read_candles` reads, and the notes on the files, without logging."""
    where = ", ".join(map(str, paths))
    return _survey(lambda: chain.from_iterable(sources_at(Path(path)) for path in paths), where, options)


def survey_bytes(name: str, content: bytes, options: ReadOptions) -> tuple[list[Survey], list[str]]:
    """The same for a file that is already in memory."""
    return _survey(lambda: unpack(Source(PurePath(name), content, asked_for=True)), name, options)


def candles_from_frame(frame: Any, symbol: str | None = None) -> Candles:
    """One symbol's candles from a polars or pandas frame, checked as a file's are."""
    options, findings = ReadOptions(symbol=symbol), Findings()
    table = without_filler(table_from_frame("the frame", as_polars(frame), CANDLES), findings)
    parts = list(rows_by_symbol(table, PurePath(), options, findings))
    found = _announce(_assemble(parts, "the frame", options, findings, lambda _: ()), findings.notes)
    if len(found) > 1:
        raise UserError(f"The frame holds {', '.join(c.symbol for c in found)}. Choose one with symbol=.")
    return found[0]


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "reset_index"):
        raise UserError(f"Give a polars or pandas data frame, not a {type(frame).__name__}.")
    # Column by column, because `polars.from_pandas` needs pyarrow. yfinance's titles are pairs.
    columns = {}
    for title, column in frame.reset_index(
        drop=frame.index.dtype.kind == "i" and not frame.index.name
    ).items():
        values = column.to_numpy()
        if values.dtype.kind == "M":
            values = values.astype("datetime64[us]")
        elif values.dtype.kind == "O":
            values = [v.isoformat() if isinstance(v, datetime) else str(v) for v in values]
        columns[str(title)] = pl.Series(values)
    return pl.DataFrame(columns).fill_nan(None)


def _announce(surveys: list[Survey], notes: list[str]) -> list[Candles]:
    warn(chain(notes, *(survey.remarks() for survey in surveys)))
    return [survey.candles for survey in surveys]


def _survey(
    sources: Callable[[], Iterable[Source]], where: str, options: ReadOptions
) -> tuple[list[Survey], list[str]]:
    def read_again(form: Form) -> Iterator[Table]:
        return (table for _, table in _candle_tables(sources(), form, options, Findings()))

    findings = Findings()
    parts = [
        part
        for source, table in _candle_tables(sources(), CANDLES, options, findings)
        for part in rows_by_symbol(table, source.path, options, findings)
    ]
    return _assemble(parts, where, options, findings, read_again), findings.notes


def _candle_tables(
    sources: Iterable[Source], form: Form, options: ReadOptions, findings: Findings
) -> Iterator[tuple[Source, Table]]:
    """The funding and the mark prices in a folder of perpetuals are passed over without a word."""
    passed_over = found = 0
    for source in sources:
        kind = futures_kind(source.path)
        if source.asked_for and kind == "funding_rate":
            raise UserError(f"{source.path} holds funding rates, and no candles. Give it with --funding.")
        tables, own = [], Findings()
        if source.asked_for or kind in ("", "futures"):
            tables = list(tables_in([source], form, options, own))
        if tables or not (kind or says_funding(source.path.name)):
            findings.notes += own.notes
        else:
            passed_over += 1
        found += len(tables)
        yield from tables
    if passed_over and not found:
        findings.notes.append(f"Skipped {counted(passed_over, 'file')} of funding, mark or index prices.")


def _assemble(
    parts: list[SymbolRows], where: str, options: ReadOptions, findings: Findings, read_again: ReadAgain
) -> list[Survey]:
    parts = _of_one_interval(_of_symbol(parts, options.symbol), options.interval)
    surveys, disputed = [], list[Table]()
    for symbol, group in groupby(sorted(parts, key=attrgetter("symbol")), attrgetter("symbol")):
        own = list(group)
        tables = [checked(part, findings) for part in own]
        candles, duplicates = merge(symbol, own[0].interval, tables, findings)
        if len(candles) + duplicates < sum(table.frame.height for table in tables):
            disputed += tables
        if len(candles):
            surveys.append(Survey(candles, duplicates, find_holes(candles.open_time, candles.interval)))
    findings.hint = findings.hint or symbol_advice(disputed, read_again)
    findings.settle(options.skip_bad_rows)
    if not surveys:
        advice = "Give a CSV, JSON, Parquet, Feather or Excel file of candles, or a folder or zip of them."
        advice += " If its header is in other words, say what its columns hold with --columns."
        raise UserError("\n".join([f"There are no candles in {where}. {advice}", *findings.notes[:10]]))
    return surveys


def _of_symbol(parts: list[SymbolRows], wanted: str | None) -> list[SymbolRows]:
    """Pick the wanted symbol, or give its name to candles that have one other name or none."""
    if not wanted:
        return parts
    wanted = plain_symbol(wanted)
    named = sorted({part.symbol for part in parts if not part.guessed})
    if any(part.symbol == wanted for part in parts):
        return [part for part in parts if part.symbol == wanted]
    if len(named) > 1:
        raise UserError(f"The data has no {wanted}. Give --symbol one of {', '.join(named)}.")
    return [replace(part, symbol=wanted) for part in parts]


def _of_one_interval(parts: list[SymbolRows], wanted: str | None) -> list[SymbolRows]:
    examples = {part.interval: part.table.name for part in reversed(parts)}
    found = "; ".join(f"{interval_name(interval)} in {name}" for interval, name in sorted(examples.items()))
    if wanted and parts:
        if parse_interval(wanted) not in examples:
            raise UserError(f"No bars are {wanted} apart: they are {found}. Change or leave out --interval.")
        return [part for part in parts if part.interval == parse_interval(wanted)]
    if len(examples) > 1:
        raise UserError(f"The data mixes intervals: {found}. Choose one with --interval.")
    return parts
