"""Calendar dates and zones as people spell them."""

import re
from datetime import date
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from remem.times import DAY, HOUR, MINUTE

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_FILLERS = ("st", "nd", "rd", "th", "of", "年", "月", "日")
_EPOCH = date(1970, 1, 1)
# CST, IST and BST each name several zones, so they are left out.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "ut": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_HOURS |= {"ict": 7, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_REGIONS = {"et": "America/New_York", "pt": "America/Los_Angeles"}
# Windows calls a region by its standard time all year round.
_REGIONS |= {
    f"{region} {season}time": f"America/{city}"
    for region, city in (("eastern", "New_York"), ("central", "Chicago"), ("pacific", "Los_Angeles"))
    for season in ("", "standard ", "daylight ")
}
_OFFSET = re.compile(
    r"(?i)(?:[a-z]{1,5}[ ,(]+)?(?:utc|gmt)? ?([-+])([01]?\d)(?::?([0-5]\d)(?::00)?)?(?:utc|gmt|z|[ ,()\[].*)?"
)
"""A zone's name may stand on either side of it, and adds nothing."""


def parse_date(text: str, day_first: bool) -> int | None:
    """Midnight of that day, as if in UTC. `day_first` counts only where the spelling leaves it open."""
    parts = [
        part
        for part in re.findall(r"[0-9]+|[^\W\d_]+", text.lower())
        if part not in _FILLERS and part[:3] not in _WEEKDAYS
    ]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return None
    if len(parts[0]) == 4 and parts[0].isdigit():
        year, month, day = parts
    elif parts[0].isdigit() and (day_first or not parts[1].isdigit()):
        day, month, year = parts
    else:
        month, day, year = parts
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900
        return (date(century + int(year), number, int(day)) - _EPOCH).days * DAY
    except (ValueError, OverflowError):
        return None


def parse_zone(text: str) -> int | str | None:
    """A fixed offset from UTC in milliseconds, the name of a zone with rules, or None if it is neither."""
    text = text.replace("\u2212", "-").strip(" ,;()[]")
    if text.lower() in _ZONE_HOURS:
        return _ZONE_HOURS[text.lower()] * HOUR
    if match := _OFFSET.fullmatch(text):
        return (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE) * (-1 if match[1] == "-" else 1)
    try:
        return ZoneInfo(_REGIONS.get(text.lower(), text)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
