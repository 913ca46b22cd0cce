"""From when each row of a series is known. Where a file leaves that in doubt, the later time is taken."""

import re

import polars as pl

from remem.errors import UserError
from remem.files.candles.grid import infer_interval, is_monthly
from remem.files.columns.forms import plain_title
from remem.files.columns.layout import Layout
from remem.files.findings import Findings
from remem.files.series.value_column import holds_candles
from remem.settings.series import SeriesSettings
from remem.times import DAY, WEEK, interval_name

_ENDS = re.compile(r"knownat|(close?|end)time(stamp)?(ms|utc)?|timeclose")
_STARTS = re.compile(r"open(ing)?time.*|timeopen|(period)?start(time|date)?")
_MOSTLY = 0.75
"""Half of the rows of a 12-hour series are at midnight. A daily export may end with a row for right now."""
_LONGEST_MONTH = 31 * DAY


def known_at(rows: pl.DataFrame, layout: Layout, settings: SeriesSettings, findings: Findings) -> pl.Series:
    """`rows` have `time`, and whether that is a `date_alone` or `at_midnight`."""
    stamp = _stamp_of(layout) if settings.stamp == "auto" else settings.stamp
    period, is_a_date = _period(rows["time"]), rows["date_alone"]
    if stamp == "auto" and rows["at_midnight"].sum() >= _MOSTLY * rows.height:
        if (rows["at_midnight"] & ~is_a_date).any():
            findings.notes.append(
                "Its rows are at midnight, so each is taken for a date, and is known when that day ends. "
                'If it is known at that midnight, set stamp = "known".'
            )
        is_a_date |= rows["at_midnight"]
    wait = is_a_date.cast(pl.Int64) * DAY
    if stamp == "start":
        if not (period or is_a_date.all()):
            raise UserError(
                "Its times are the starts of periods, and one row does not show how long those are."
            )
        wait = wait.clip(lower_bound=period)
    elif stamp == "auto" and period >= WEEK and not settings.delay_ms:
        findings.notes.append(
            f"Its rows are {interval_name(period)} apart, and it has no delay. If a row is for the period "
            'that starts at its date, it is shown too early: set stamp = "start", and a delay if it has one.'
        )
    return rows["time"] + wait + settings.delay_ms


def _stamp_of(layout: Layout) -> str:
    title = plain_title(layout.titles.get("time"))
    if _ENDS.fullmatch(title):
        return "known"
    return "start" if _STARTS.fullmatch(title) or holds_candles(layout) else "auto"


def _period(times: pl.Series) -> int:
    """0 for a single time."""
    interval = infer_interval(times.to_numpy(), None) or 0
    if not is_monthly(interval):
        return interval
    months = round(interval / _LONGEST_MONTH)
    return max(interval, months * _LONGEST_MONTH)
