"""Times are integer milliseconds since the epoch, UTC. These convert them at the edges."""

import re
import time
from datetime import UTC, datetime, timedelta

from remem.errors import UserError

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365 * DAY
FIRST_MONDAY = 4 * DAY

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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
    if re.fullmatch(r"[0-9]{9,13}", text):
        return int(text) if len(text) > 11 else int(text) * SECOND
    try:
        return from_datetime(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise UserError(
            f"{text!r} is not a time. Write it as 2024-01-20 or 2024-01-20T12:30:00Z (UTC by default)."
        ) from None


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
