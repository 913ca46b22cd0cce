"""Headlines, the Fear & Greed index and trading records from files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import HEADLINES, SENTIMENT, TRADES, Form
from remem.files.columns.table import Table
from remem.files.findings import Findings, Tell, counted, warn
from remem.files.formats.sources import sources_at
from remem.files.formats.tables import tables_in
from remem.files.names import plain_symbol
from remem.files.options import INFER, ReadOptions
from remem.files.values.cells import refuse, typed
from remem.symbols import split_symbol
from remem.text import CONTROL_CODES
from remem.times import DAY

_SIDES = {
    **dict.fromkeys(("buy", "b", "bought", "bot", "purchase", "enter", "long", "cover"), "buy"),
    **dict.fromkeys(("sell", "s", "sold", "sld", "sale", "exit", "short"), "sell"),
}
_NO_TRADE = r"deposit|withdraw|send|receive|transfer|convert|reward|stak|income|interest|dividend|airdrop|fee"
"""What else an exchange's statement lists."""
_CLOCK = r"(?i):|\d{9}|\d{8}[T ]\d{4}|\d[- ]?[ap]m$|^\d{5}[.,]\d*$"
_MIDNIGHT = r"[ T]00:00:00(\.0+)?$"


class Headline(NamedTuple):
    time: int
    title: str
    source: str
    url: str


class TradeRecord(NamedTuple):
    time: int
    """A date without a time of day is the start of that day."""
    symbol: str
    side: Literal["buy", "sell"]
    size: float
    """Never negative."""


def read_headlines(path: Path, options: ReadOptions = INFER, tell: Tell = warn) -> list[Headline]:
    """Oldest first, without identical duplicates."""
    frame = _read(path, HEADLINES, _headlines, options, tell)
    return [Headline(*row) for row in _distinct(frame, path, tell).rows()]


def read_sentiment(path: Path, options: ReadOptions = INFER, tell: Tell = warn) -> list[tuple[int, float]]:
    """Times and values from 0 to 100, oldest first."""
    frame = _read(path, SENTIMENT, _sentiment, options, tell)
    return [(time, value) for time, value in _distinct(frame, path, tell).rows()]


def read_trades(path: Path, options: ReadOptions = INFER, tell: Tell = warn) -> list[TradeRecord]:
    """Oldest first. Equal rows are all kept, since one can make the same trade twice."""
    rows = _read(path, TRADES, _trades, options, tell).rows()
    return [TradeRecord(time, plain_symbol(symbol), side, size) for time, symbol, side, size in rows]


def _read(
    path: Path,
    form: Form,
    convert: Callable[[Table, ReadOptions, Findings], pl.DataFrame],
    options: ReadOptions,
    tell: Tell,
) -> pl.DataFrame:
    findings = Findings()
    tables = tables_in(sources_at(Path(path)), form, options, findings)
    frames = [convert(table, options, findings) for _, table in tables]
    findings.settle(options.skip_bad_rows)
    tell(findings.notes)
    frames = [frame for frame in frames if frame.height]
    if not frames:
        raise UserError(
            f"There are no {form.what} in {path}. It needs columns for {', '.join(form.required)}."
        )
    return pl.concat(frames).sort("time", maintain_order=True)


def _distinct(frame: pl.DataFrame, path: Path, tell: Tell) -> pl.DataFrame:
    distinct = frame.unique(maintain_order=True)
    if dropped := frame.height - distinct.height:
        tell([f"{path}: dropped {counted(dropped, 'identical duplicate')}."])
    return distinct


def _text(table: Table, field: str) -> pl.Expr:
    cells = pl.col(field).cast(pl.String).fill_null("") if field in table.frame else pl.lit("")
    cells = cells.str.replace_all(CONTROL_CODES, "").str.normalize("NFC")
    return cells.str.replace_all(r"\s+", " ").str.strip_chars().alias(field)


def _headlines(table: Table, options: ReadOptions, findings: Findings) -> pl.DataFrame:
    table = replace(table, frame=table.frame.with_columns(date_alone=_is_a_date_alone(table)))
    table = typed(table, HEADLINES, options, findings)
    table = table.drop(table.frame["title"].is_null(), findings, "no title, skipped")
    dated_rows = table.frame.filter("date_alone")["row"]
    findings.note_rows(table.name, dated_rows, "no time of day, so known from the day's end")
    time = pl.col("time") + DAY * pl.col("date_alone").cast(pl.Int64)
    return table.frame.select(time, *(_text(table, field) for field in ("title", "source", "url")))


def _is_a_date_alone(table: Table) -> pl.Expr:
    """Workbooks and data frames keep a date as its midnight, which shows in that every row has one."""
    if "clock" in table.frame:
        return pl.lit(False)
    without_clock, text = lacks_a_clock(table), pl.col("time").cast(pl.String).fill_null("")
    return without_clock | (without_clock | text.str.contains(_MIDNIGHT)).all()


def lacks_a_clock(table: Table) -> pl.Expr:
    """Which rows are written without a time of day."""
    if "clock" in table.frame:
        return pl.lit(False)
    text = pl.col("time").cast(pl.String).fill_null("")
    # Among a spreadsheet's day numbers with fractions, a whole one is a midnight.
    is_midnight = text.str.contains(r"^\d{5}$") & text.str.contains(r"^\d{5}[.,]0*[1-9]").any()
    return ~(text.str.contains(_CLOCK) | is_midnight)


def _sentiment(table: Table, options: ReadOptions, findings: Findings) -> pl.DataFrame:
    table = typed(table, SENTIMENT, options, findings)
    value = pl.col("value")
    table = refuse(table, ~value.is_between(0, 100), findings, "the value {value:g} is not from 0 to 100")
    disputed = value.n_unique().over("time") > 1
    table = refuse(table, disputed, findings, "the value {value:g} conflicts with another row for that time")
    return table.frame.select("time", "value")


def _trades(table: Table, options: ReadOptions, findings: Findings) -> pl.DataFrame:
    table = table.drop(table.frame["symbol"].is_null(), findings, "no symbol, skipped")
    if table.frame.is_empty():
        raise UserError(f"{table.name} names no symbol in any row. Fill in its symbol column.")
    table = typed(_without_units(_only_trades(table, findings)), TRADES, options, findings)
    if table.frame.is_empty():
        return table.frame
    size = pl.col("size")
    if "side" not in table.frame:
        if not (table.frame["size"] < 0).any():
            raise UserError(f"{table.name} has no column for side. Add one, or give sales a negative size.")
        signs = pl.when(size < 0).then(pl.lit("sell")).otherwise(pl.lit("buy"))
        table = replace(table, frame=table.frame.with_columns(side=signs))
    table = refuse(table, _side(table).is_null(), findings, "the side {side!r} is neither buy nor sell")
    return table.frame.select("time", _text(table, "symbol"), _side(table), size.abs())


def _side(table: Table) -> pl.Expr:
    """From the first word, or from within, as in Coinbase's `Advanced Trade Buy`."""
    words = _text(table, "side").str.to_lowercase()
    first = words.str.extract("^([a-z]+)").replace_strict(_SIDES, default=None, return_dtype=pl.String)
    return first.fill_null(words.str.extract(r"(?:^|[^a-z])(buy|sell)(?:$|[^a-z])"))


def _only_trades(table: Table, findings: Findings) -> Table:
    if "side" not in table.frame:
        return table
    other = _side(table).is_null() & _text(table, "side").str.to_lowercase().str.contains(_NO_TRADE)
    return table.drop(table.frame.select(other).to_series(), findings, "neither a buy nor a sale, skipped")


def _without_units(table: Table) -> Table:
    """Binance writes `2.5BTC`. Only the row's own coin is taken off, since 1INCH starts with a digit."""
    if table.frame["size"].dtype != pl.String:
        return table
    symbols = table.frame["symbol"].cast(pl.String)
    whole = {symbol: plain_symbol(symbol) for symbol in symbols.unique()}
    coins = {symbol: split_symbol(plain)[0] for symbol, plain in whole.items()}
    size = pl.col("size").str.replace(r"(?i)\s*(shares?|units?)$", "")
    for units in (whole, coins):
        size = size.str.strip_suffix(symbols.replace_strict(units, return_dtype=pl.String))
    return replace(table, frame=table.frame.with_columns(size))
