"""Times are integer milliseconds since the epoch, UTC. These convert them at the edges."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from remem.errors import UserError

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY
NEVER = 2**62
"""Later than any time."""
FIRST_MONDAY = 4 * DAY

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# `fromisoformat` alone takes any character for the T, and so reads 20230301-20230401 as one moment.
_ISO_8601 = re.compile(
    r"\d{4}-?(\d\d-?\d\d|W\d\d(-?\d)?)"
    r"([T _](\d\dZ?|\d\d:?\d\d(:?\d\d([.,]\d+)?)? ?(Z|[-+](0\d|1[0-4])(:?[0-5]\d)?)?))?",
    re.ASCII,
)
_DATE = re.compile(r"((?:19|20)\d\d)[-/.]?(0[1-9]|1[0-2])[-/.]?(0[1-9]|[12]\d|3[01])", re.ASCII)


def wall_ms() -> int:
    """Wall time, for timeouts and budgets. Everything else follows the feed's market time."""
    return time.time_ns() // 1_000_000


def to_datetime(ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(ms))


def from_datetime(moment: datetime) -> int:
    """A moment without a zone is taken as UTC."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return (aware - _EPOCH) // timedelta(milliseconds=1)


def iso(ms: int) -> str:
    return to_datetime(ms).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_time(text: str) -> int:
    """Read a time that a user typed: ISO 8601, or epoch seconds or milliseconds."""
    text = text.strip()
    # 202303011200 is likelier noon on 1 March than a moment in 1976.
    if re.fullmatch(r"[0-9]{9,13}", text) and (len(text) == 13 or not _DATE.match(text)):
        return int(text) if len(text) > 11 else int(text) * SECOND
    if _ISO_8601.fullmatch(text.upper()):
        with suppress(ValueError, OverflowError):
            return from_datetime(datetime.fromisoformat(text.upper()))
    raise UserError(_why_no_time(text))


def _why_no_time(text: str) -> str:
    dates = ["-".join(parts) for parts in _DATE.findall(text)]
    if len(dates) == 2 or (dates and "-" in (text[0], text[-1])):
        start, end = (
            dates if len(dates) == 2 else (dates[0], "END") if text[-1] == "-" else ("START", dates[0])
        )
        return (
            f"{text!r} is a range, not one time. Give its ends apart, as in --from {start} --to {end} "
            "(in a query or in Python, start and end). Either may be left out."
        )
    return f"{text!r} is not a time. Write it as 2024-01-20 or 2024-01-20T12:30:00Z (UTC by default)."


def parse_interval(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,4})([smhdw])", text.strip())
    if not match:
        raise UserError(f"{text!r} is not a bar interval. Write it as 1m, 5m, 1h or 1d.")
    return int(match[1]) * _UNITS[match[2]]


def interval_name(interval_ms: int) -> str:
    """The largest whole unit: 300000 is "5m"."""
    for unit, length in _UNITS.items():
        if interval_ms % length == 0:
            return f"{interval_ms // length}{unit}"
    return f"{interval_ms}ms"
