"""Settings of the user's own series."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationInfo

from remem.errors import UserError
from remem.settings.section import Section, beside_the_settings
from remem.times import YEAR, parse_interval

_LONGEST_DELAY = 10 * YEAR


def _located(path: str, info: ValidationInfo) -> str:
    return path and beside_the_settings(path, info)


def _milliseconds(delay: str) -> int:
    return 0 if delay.strip().rstrip("smhdw") in ("", "0") else parse_interval(delay)


def _is_a_delay(delay: str) -> str:
    with suppress(UserError):
        if _milliseconds(delay) <= _LONGEST_DELAY:
            return delay
    raise ValueError('it must be a length of up to ten years, such as "90s", "15m", "36h" or "2d"')


def series_paths(paths: Mapping[str, str | os.PathLike[str]]) -> dict[str, object]:
    """The dotted settings for files that were named in a command or a call, from the working folder."""
    if dotted := [name for name in paths if "." in name]:
        raise UserError(f"A series cannot be called {dotted[0]!r}. Keep to letters, digits, - and _.")
    return {f"series.{name}.path": str(Path(path).expanduser().absolute()) for name, path in paths.items()}


class SeriesSettings(Section):
    path: Annotated[str, AfterValidator(_located)] = ""
    """A file of times and values, or a folder of such files."""
    column: str = ""
    """The title or number of the values' column. Empty: the only one, `value`, or a candle's close."""
    time_column: str = ""
    """The same for the times. Empty: it is found by its title."""
    delay: Annotated[str, AfterValidator(_is_a_delay)] = "0"
    """How much later than its date or time a row is published, such as "36h"."""
    stamp: Literal["auto", "known", "start"] = "auto"
    """A row's time is when it was "known", or the "start" of the period that it sums up.
    "auto" is "known", but for candles, and for daily rows at midnight."""
    timezone: str | None = None
    """The zone of times that state none, if it is not UTC."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, where the other dates do not show it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers do not show it."""
    skip_bad_rows: bool | None = None
    """Leave out unreadable and conflicting rows instead of refusing the file."""

    @property
    def delay_ms(self) -> int:
        return _milliseconds(self.delay)
