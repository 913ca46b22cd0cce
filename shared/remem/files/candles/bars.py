"""From one table to each symbol's possible bars, on the grid."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.files.candles.adjusting import adjusted, refuse_an_adjusted_close_alone
from remem.files.candles.grid import infer_interval, is_monthly, on_grid
from remem.files.columns.forms import CANDLES, PRICES
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.files.limits import MAX_SYMBOLS, check_count
from remem.files.names import interval_in, plain_symbol, symbol_in
from remem.files.options import ReadOptions
from remem.files.values.cells import refuse, typed
from remem.market.candles import Ints
from remem.money import plain, to_decimal
from remem.times import DAY, SECOND, interval_name, parse_interval

AUCTION_SLACK = 0.05
"""How far outside its range a daily bar's open or close may lie: vendors take those from auctions."""

_OPEN, _HIGH, _LOW, _CLOSE = map(pl.col, PRICES)
_TOP, _BOTTOM = pl.max_horizontal(_OPEN, _CLOSE), pl.min_horizontal(_OPEN, _CLOSE)
_IMPOSSIBLE = {
    "a price is zero or negative": pl.min_horizontal(PRICES) <= 0,
    "the volume is negative": pl.col("volume") < 0,
    "the high is below the low": _HIGH < _LOW,
    "the high is below the open or close": _HIGH < _TOP,
    "the low is above the open or close": _LOW > _BOTTOM,
}
_ANY_IMPOSSIBLE = pl.any_horizontal(_IMPOSSIBLE.values())
_ODD_SHARE = 0.25
_BLANKS = ["-", "--", "\u2013", "\u2014", "null", "NaN", "nan", "N/A", "n/a"]


@dataclass(frozen=True)
class SymbolRows:
    """One symbol's rows of one table. They may still be out of order or repeated."""

    symbol: str
    guessed: bool
    interval: int
    table: Table


def rows_by_symbol(
    table: Table, path: PurePath, options: ReadOptions, findings: Findings
) -> Iterator[SymbolRows]:
    form = replace(CANDLES, numbers=(*CANDLES.numbers, "unadjusted"))
    table = adjusted(
        typed(_with_volume(_priced(table, findings), findings), form, options, findings), findings
    )
    for symbol, guessed, rows in by_symbol(table, path, findings):
        interval = _interval(rows, path, options, findings)
        yield SymbolRows(symbol, guessed, interval, rows)


def checked(part: SymbolRows, findings: Findings) -> Table:
    table = _aligned(part.table, part.interval, findings)
    if _are_all_possible(table):
        return table
    # Columns in another order make many bars impossible, and no auction explains that.
    if table.layout.is_assumed and table.frame.select(_ANY_IMPOSSIBLE.mean()).item() > _ODD_SHARE:
        findings.hint = (
            f"{table.name} has no header, and was read as {','.join(table.layout.columns)}. If its order is "
            "another, give it, as in --columns time,low,high,open,close,volume for Coinbase."
        )
    elif part.interval >= DAY:
        refuse_an_adjusted_close_alone(table)
        table = _widened(table, findings)
    for reason, impossible in _IMPOSSIBLE.items():
        mask = table.frame.select(impossible).to_series()
        faults = (
            f"{table.where(at)}: impossible bar, {reason} ({show(table, at)})" for at in mask.arg_true()
        )
        findings.add_faults(int(mask.sum()), faults)
        table = table.keep(~mask)
    return table


def _are_all_possible(table: Table) -> bool:
    """In numpy, since a query for each file adds up over a folder."""
    opens, highs, lows, closes, volumes = (table.frame[field].to_numpy() for field in CANDLES.numbers)
    within_range = (lows <= np.minimum(opens, closes)) & (np.maximum(opens, closes) <= highs)
    return bool(np.all(within_range & (lows > 0) & (volumes >= 0)))


def show(table: Table, index: int) -> str:
    return ", ".join(f"{field} {plain(to_decimal(table.frame[field][index]))}" for field in CANDLES.numbers)


def _priced(table: Table, findings: Findings) -> Table:
    """Sites list holidays and dividends as rows without prices."""
    if table.frame["close"].dtype != pl.String and not table.frame["close"].has_nulls():
        return table
    blank = (
        pl.col(field).is_null() | (pl.col(field).is_in(["null", "-"]) if kind == pl.String else False)
        for field, kind in table.frame.select(PRICES).schema.items()
    )
    return table.drop(
        table.frame.select(pl.all_horizontal(blank)).to_series(), findings, "no prices, skipped"
    )


def _with_volume(table: Table, findings: Findings) -> Table:
    """Sites leave a volume that they do not know empty, or write a dash."""
    volume = table.frame["volume"] if "volume" in table.frame else pl.Series([None], dtype=pl.String)
    if volume.dtype != pl.String and not volume.has_nulls():
        return table
    unknown = volume.is_null()
    if volume.dtype == pl.String:
        unknown |= volume.is_in(_BLANKS).fill_null(False)
    if unknown.all():
        findings.notes.append(f"{table.name} has no volume, so it is taken as 0.")
        return replace(table, frame=table.frame.with_columns(volume=0.0))
    was_cut_short = unknown.sum() == 1 and volume.tail(1).has_nulls()
    if was_cut_short or not unknown.any():
        return table
    findings.note_rows(table.name, table.frame["row"].filter(unknown), "no volume, taken as 0")
    zero = pl.lit(0).cast(volume.dtype, strict=False)
    return replace(
        table, frame=table.frame.with_columns(volume=pl.when(unknown).then(zero).otherwise(volume))
    )


def by_symbol(table: Table, path: PurePath, findings: Findings) -> Iterator[tuple[str, bool, Table]]:
    """Each symbol, whether that is only a stand-in made of the file's name, and its rows."""
    if table.frame.is_empty():
        return
    if "symbol" not in table.frame or table.frame["symbol"].is_null().all():
        sheet = table.name.partition(", sheet ")[2]
        names = [symbol_in(PurePath(sheet)), symbol_in(path)] if sheet else [symbol_in(path)]
        names += [(plain_symbol(table.symbol), False)] if plain_symbol(table.symbol) else []
        yield *next((name for name in names if not name[1]), names[-1]), table
        return
    table = refuse(table, pl.col("symbol").is_null(), findings, "the symbol is empty")
    check_count(table.name, table.frame["symbol"].n_unique(), MAX_SYMBOLS, "symbols")
    for (symbol,), frame in table.frame.group_by("symbol", maintain_order=True):
        yield plain_symbol(str(symbol)), False, replace(table, frame=frame)


def _interval(table: Table, path: PurePath, options: ReadOptions, findings: Findings) -> int:
    stated = parse_interval(options.interval) if options.interval else interval_in(path)
    interval = infer_interval(table.frame["time"].to_numpy(), stated)
    if interval is None:
        findings.settle(options.skip_bad_rows)
        raise UserError(
            f"{table.where(0)} is the only time given, which shows no interval. Give it with --interval."
        )
    if is_monthly(interval):
        raise UserError(
            f"{table.name} has bars {interval_name(interval)} apart. Use weekly or shorter bars; "
            "if these are, check the order of day and month (--day-first, --month-first)."
        )
    return interval


def _aligned(table: Table, interval: int, findings: Findings) -> Table:
    offsets: Ints | int = 0
    # A daily bar at midnight keeps its date, in any zone.
    if interval >= DAY and "local" in table.frame:
        offsets = (table.frame["local"] - table.frame["time"]).to_numpy()
        dated = pl.when(pl.col("local") % DAY == 0).then("local").otherwise("time")
        table = replace(table, frame=table.frame.with_columns(time=dated))
    times = table.frame["time"].to_numpy()
    last_instants = bool(
        np.all(times % SECOND == SECOND - 1) and np.all((times + 1) % min(interval, DAY) == 0)
    )
    if last_instants or re.search("(?i)clos", table.layout.time_title):
        findings.notes.append(f"{table.name} gives closing times; each bar opens one interval earlier.")
        times = -(-times // SECOND) * SECOND - interval
    elif not np.any(times % min(interval, DAY)):
        return table
    opens = on_grid(times, interval, offsets)
    moved = opens != times
    # A moved row that lands on a punctual one is a stray, not a late stamp.
    stray = pl.Series(moved & np.isin(opens, opens[~moved]))
    table = replace(table, frame=table.frame.with_columns(time=opens))
    grid = f"off the {interval_name(interval)} grid"
    findings.note_rows(
        table.name, table.frame["row"].filter(moved & ~stray.to_numpy()), f"{grid}, moved onto it"
    )
    return refuse(table, pl.lit(stray), findings, f"the time is {grid}, inside another row's bar")


def _widened(table: Table, findings: Findings) -> Table:
    outside = pl.max_horizontal(_TOP / _HIGH - 1, 1 - _BOTTOM / _LOW)
    near = (_LOW > 0) & (_HIGH >= _LOW) & (outside > 0) & (outside <= AUCTION_SLACK)
    rows = table.frame.filter(near)["row"]
    findings.note_rows(table.name, rows, "impossible range, widened to take in the day's open and close")
    high = pl.when(near).then(pl.max_horizontal(_HIGH, _TOP)).otherwise(_HIGH)
    low = pl.when(near).then(pl.min_horizontal(_LOW, _BOTTOM)).otherwise(_LOW)
    return replace(table, frame=table.frame.with_columns(high=high, low=low))
