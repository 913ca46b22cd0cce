"""A table's time column, in any unit, spelling or zone, as UTC milliseconds."""

import re

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import plain_title
from remem.files.columns.table import Table
from remem.files.options import ReadOptions
from remem.files.values.dates import parse_date, parse_zone
from remem.times import DAY, HOUR, MINUTE, SECOND, parse_time

_EARLIEST, _LATEST = parse_time("1900-01-01"), parse_time("2100-01-01")
_SERIAL_OF_1970 = 25_569
_SERIALS = (10_000, 80_000)
"""A spreadsheet's day numbers, from 1927 to 2119."""
_COMPACT = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)(?:[T ]?([0-2]\d)([0-5]\d)([0-5]\d)?)?(Z?)$"
_COMPACT_AS_A_NUMBER = r"^(19|20)[ ,.']?(\d{3})[ ,.']?(\d{3})(?:[.,]0+)?$"
"""20240131 after a spreadsheet or a data frame has taken it for an amount."""
_MOMENT = (
    r"(?i)^(?P<date>.+?)(?:(?:T|[\s,_]+(?:at )?)(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>.+)?)?$"
)
_TITLE_ZONE = r"(?:UTC|GMT) ?[-+][\d:]+|\b[A-Z][a-z]+/[A-Z]\w+|(?<=[(\[ _])[A-Z]{1,3}T\b"
_CLEAR_ZONE = r"/|^[A-Z]{2,3}T$|UTC|GMT|^[-+]\d\d:?\d\d$| Time$"
"""Japan and Z are zones too, but may well mean something else."""
_MOST_ZONES = 50


def parse_times(table: Table, options: ReadOptions) -> pl.DataFrame:
    """`time`, null where a cell is not one. Where the place is known, `local` has what its clock showed."""
    column, local = _with_clock(table), None
    if _are_milliseconds(column):
        if not options.timezone:
            return column.to_frame("time")
        times = column
    elif isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        times, local = column.dt.epoch("ms"), column.dt.replace_time_zone(None).dt.epoch("ms")
    elif isinstance(column.dtype, pl.Date):
        local = column.dt.epoch("ms")
        times = _to_utc(local, _default_zone(table, options), table)
    elif isinstance(column.dtype, pl.Datetime):
        local = column.dt.epoch("ms")
        times = _apply_zones(local, _zone_column(table), table, options)
    elif column.dtype.is_integer() and _are_epochs(column):
        times = _from_epoch(column)
    else:
        times, local = _from_text(column.cast(pl.String), table, options)
    frame = pl.select(time=pl.when(times.is_between(_EARLIEST, _LATEST)).then(times))
    if options.timezone:
        there = _from_utc(frame["time"], _default_zone(table, options))
        # A time that was saved in UTC shows no more of its place than an epoch does.
        local = there if local is None else there.zip_with((local == times) & (local % DAY != 0), local)
    return frame if local is None else frame.with_columns(local=local)


def _are_milliseconds(column: pl.Series) -> bool:
    """The usual case, which needs no converting."""
    if column.dtype != pl.Int64 or column.has_nulls() or re.match(_COMPACT, str(column[0])):
        return False
    numbers = column.to_numpy()
    return bool(np.all((numbers >= 10**11) & (numbers <= _LATEST)))


def _with_clock(table: Table) -> pl.Series:
    """Join a date column and a column of times of day."""
    if "clock" not in table.frame:
        return table.frame["time"]
    date = pl.col("time").cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    serial = date.str.extract(r"^(\d{5})(?:\.0+)?$").cast(pl.Int32, strict=False)
    date = (serial - _SERIAL_OF_1970).cast(pl.Date).cast(pl.String).fill_null(date)
    # A spreadsheet keeps a time of day as a moment on its day zero, or as a fraction.
    clock = pl.col("clock").cast(pl.String).str.replace(r"^(1899|1900|1904)-\d\d-\d\d ", "")
    part_of_a_day = clock.str.extract(r"^(0[.,]\d+)$").str.replace(",", ".").cast(pl.Float64, strict=False)
    moment = ((part_of_a_day * (DAY // SECOND)).round() * SECOND).cast(pl.Int64).cast(pl.Datetime("ms"))
    clock = moment.dt.to_string("%T").fill_null(clock)
    clock = pl.when(clock.str.contains(r"^\d{4}$")).then(clock + "00").otherwise(clock)
    clock = pl.when(clock.str.contains(r"^\d{1,2}$")).then(clock + ":00").otherwise(clock)
    clock = pl.when(clock.str.contains(r"^\d{5}$")).then("0" + clock).otherwise(clock)
    clock = clock.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
    whole = clock.str.contains(r"^\d{9}|^\d{4}-\d\d-")
    joined = pl.when(date.str.contains(":")).then(date).when(whole).then(clock).otherwise(date + " " + clock)
    return table.frame.select(joined).to_series()


def _are_epochs(numbers: pl.Series) -> bool:
    """Whether these are Unix times, and not day numbers or dates such as 20240131 and 202401311230."""
    return bool((numbers >= 10**8).all()) and not re.match(_COMPACT, str(numbers[0]))


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """The unit is told for each value by its size: Binance's archive changes unit in mid-series."""
    value = pl.lit(numbers.cast(pl.Int64, strict=False))
    return pl.select(
        pl.when(value < 10**8)
        .then(None)
        .when(value < 10**11)
        .then(value * 1000)
        .when(value < 10**14)
        .then(value)
        .when(value < 10**17)
        .then(value // 10**3)
        .otherwise(value // 10**6)
    ).to_series()


def _from_text(text: pl.Series, table: Table, options: ReadOptions) -> tuple[pl.Series, pl.Series | None]:
    """The times in UTC, and as they were written unless they are epochs."""
    text = text.str.normalize("NFKC").str.strip_chars("'=\"").str.replace(_COMPACT_AS_A_NUMBER, "$1$2$3")
    compact = text.str.contains(_COMPACT)
    bare = text.str.replace_all(r"[ ,.'](\d{3})\b", "$1") if _is_grouped(text) else text
    bare = bare.str.replace(",", ".", literal=True)
    numbers = pl.select(pl.when(~compact).then(bare.cast(pl.Float64, strict=False))).to_series()
    _refuse_rounded(text, table)
    whole = bare.cast(pl.Int64, strict=False).fill_null(numbers.round().cast(pl.Int64, strict=False))
    epochs = pl.select(pl.when(numbers.is_not_null()).then(_from_epoch(whole))).to_series()
    if not epochs.has_nulls():
        return epochs, None
    seconds = ((numbers - _SERIAL_OF_1970) * (DAY // SECOND)).round().cast(pl.Int64, strict=False)
    serials = pl.select(pl.when(numbers.is_between(*_SERIALS)).then(seconds * SECOND)).to_series()
    local, zones = _from_calendar(text, table, options)
    local = serials.fill_null(local)
    # A date alone names a day, whatever the zone beside it.
    beside = pl.select(
        pl.when(text.str.contains(":") | (local % DAY != 0)).then(_zone_column(table))
    ).to_series()
    times = epochs.fill_null(_apply_zones(local, zones.fill_null(beside), table, options))
    return times, local.fill_null(times)


def _is_grouped(text: pl.Series) -> bool:
    return text.str.contains(r"^\d{1,3}([ ,.']\d{3}){3,}([.,]0+)?$").any()


def _refuse_rounded(text: pl.Series, table: Table) -> None:
    rounded = text.str.contains(r"^\d([.,]\d{1,5})?[eE]\+?\d+$")
    if rounded.all() and len(text) > 1:
        raise UserError(
            f"{table.where(0)}: a spreadsheet has rounded the times to {text[0]!r}, "
            "and their digits are lost. "
            "Use the original file, or format the column as whole numbers before saving."
        )


def _from_calendar(text: pl.Series, table: Table, options: ReadOptions) -> tuple[pl.Series, pl.Series]:
    """What the clock on the wall showed, and the zone written after it."""
    text = text.str.replace(r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)(Z?)$", "$1 $2:$3:$4$5")
    text = text.str.replace(r"^(\d{8})[T ]?(\d\d)(\d\d)(Z?)$", "$1 $2:$3$4")
    text = text.str.replace(r"(?i) (\d{1,2})[- ]?([ap]m)$", " $1:00 $2")
    # C's and Twitter's order, with the year last.
    text = text.str.replace(r"^(\w{3} \w{3} +\d+) (\d\d:.*) (\d{4})$", "$1 $3 $2")
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    hour = pl.col("hour").cast(pl.Int64, strict=False).fill_null(0)
    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.when(afternoon.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * afternoon)
    minute = pl.col("minute").cast(pl.Int64, strict=False).fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    clock = hour * HOUR + minute * MINUTE + (second * SECOND + 1e-6).cast(pl.Int64)
    day = pl.col("date").replace_strict(
        _days(parts["date"], table, options), default=None, return_dtype=pl.Int64
    )
    return parts.select(pl.when(clock <= DAY).then(day + clock)).to_series(), parts["zone"]


def _days(dates: pl.Series, table: Table, options: ReadOptions) -> dict[str, int | None]:
    """One order of day and month holds for the whole table: the one that fits more of its dates."""
    spellings = dates.drop_nulls().unique(maintain_order=True).to_list()
    by_day, by_month = ({text: parse_date(text, first) for text in spellings} for first in (True, False))
    if options.day_first is not None:
        return by_day if options.day_first else by_month
    lead = sum((by_day[text] is not None) - (by_month[text] is not None) for text in spellings)
    # No country writes the month first with points.
    unsure = [text for text in spellings if by_day[text] != by_month[text] and "." not in text]
    if lead or not unsure:
        return by_month if lead < 0 else by_day
    raise UserError(
        f"{table.where(dates.index_of(unsure[0]) or 0)}: the date {unsure[0]!r} is ambiguous, "
        "and no other row "
        "shows whether the day or the month comes first. Say which with --day-first or --month-first."
    )


def _has_zones(table: Table) -> bool:
    """A column that is titled just Zone may hold an indicator or a region, so its cells must show it."""
    if "zone" not in table.frame:
        return False
    if "zone" in table.layout.chosen or plain_title(table.layout.titles.get("zone")) != "zone":
        return True
    cells = table.frame["zone"].cast(pl.String).drop_nulls()
    if cells.str.contains(r"^[-+]?\d{1,3}([.,]\d+)?$").any():
        return False
    likely = cells.filter(cells.str.contains(_CLEAR_ZONE)).unique(maintain_order=True).head(_MOST_ZONES)
    return 2 * cells.is_in([text for text in likely if parse_zone(text) is not None]).sum() > len(cells)


def _zone_column(table: Table) -> pl.Series:
    """Each row's zone, where the table has a column of them and the title of its times states none."""
    if not _has_zones(table) or re.search(f"{_TITLE_ZONE}|(?i:utc|gmt)", table.layout.time_title[:100]):
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    zones = (
        table.frame["zone"].cast(pl.String).str.replace(r"^(-?\d\d?)\.0$", "$1").str.replace(r"^\d", "+$0")
    )
    # Programs that give an offset in minutes disagree on its sign, so it must not pass for hours.
    return zones.str.replace(r"^[-+]\d{3}$", "${0}min")


def _apply_zones(local: pl.Series, zones: pl.Series, table: Table, options: ReadOptions) -> pl.Series:
    times = pl.Series([None], dtype=pl.Int64).new_from_index(0, len(local))
    for text in zones.filter(local.is_not_null()).unique(maintain_order=True).head(_MOST_ZONES):
        zone = parse_zone(text) if text else None
        if zone is None and text and not options.timezone:
            raise UserError(
                f"{table.where(zones.index_of(text) or 0)}: {text!r} does not name one time zone. "
                "Name it with --timezone, such as Asia/Kolkata or +05:30, or UTC to take the times as they "
                "are. That holds for every file of the command; for this one alone, write such a name in it."
            )
        moved = _to_utc(local, _default_zone(table, options) if zone is None else zone, table)
        times = moved.zip_with(zones.eq_missing(text), times)
    return times


def _default_zone(table: Table, options: ReadOptions) -> int | str:
    """For times that state none: the user's, or the one in the column's title, or the file's, or UTC."""
    titled = re.search(_TITLE_ZONE, table.layout.time_title[:100])
    # A date alone names a day, whatever the zone of the market.
    stated = table.zone if table.zone and table.frame["time"].str.contains(":").any() else "UTC"
    name = options.timezone or (titled[0] if titled else stated)
    if (zone := parse_zone(name)) is None:
        raise UserError(
            f"{table.name}: {name!r} does not name one time zone. "
            "Name it with --timezone, such as America/New_York or +07:00."
        )
    return zone


def _from_utc(times: pl.Series, zone: int | str) -> pl.Series:
    if isinstance(zone, int):
        return times + zone
    zoned = times.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return zoned.dt.replace_time_zone(None).dt.epoch("ms")


def _to_utc(local: pl.Series, zone: int | str, table: Table) -> pl.Series:
    if isinstance(zone, int):
        return local - zone
    # When clocks go back an hour comes twice, and only the order of the rows tells the two apart.
    frame = table.frame.select(pl.col("^symbol$"), local=local)
    rows = pl.struct(pl.all())
    known = local.drop_nulls()
    earlier = rows.is_last_distinct() if len(known) and known[0] > known[-1] else rows.is_first_distinct()
    which = pl.when(earlier).then(pl.lit("earliest")).otherwise(pl.lit("latest"))
    moment = pl.col("local").cast(pl.Datetime("ms"))
    zoned = moment.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
    return frame.select(zoned.dt.epoch("ms")).to_series()
