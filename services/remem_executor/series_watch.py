"""Reads the user's series again when their files change. A file that turns bad costs only its new values."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import structlog

from remem.errors import UserError, described
from remem.market.series import Series
from remem.settings.series import SeriesSettings
from remem.strategies.recent import RecentMarket

if TYPE_CHECKING:
    from remem.files.formats.sources import Source

log = structlog.get_logger()

_POLL_S = 1.0
_SETTLED_S = 2.0
"""A file that has not changed for this long is taken to be written."""


class SeriesWatch:
    def __init__(self, settings: Mapping[str, SeriesSettings], data: RecentMarket) -> None:
        self._files, self._data = [_SeriesFile(name, each) for name, each in settings.items()], data
        self._reading: asyncio.Task[None] | None = None

    @property
    def troubles(self) -> list[str]:
        return [file.trouble for file in self._files if file.trouble]

    def require_readable(self) -> None:
        if unread := [file.trouble for file in self._files if file.series is None]:
            raise UserError(unread[0])

    async def refresh(self, patience_s: float | None = None) -> None:
        """A reading that takes longer goes on in the background."""
        if self._files:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read())
            await asyncio.wait([self._reading], timeout=patience_s)

    async def keep_up(self) -> NoReturn:
        while True:
            await asyncio.sleep(_POLL_S)
            await self.refresh()

    async def _read(self) -> None:
        for file in self._files:
            await asyncio.to_thread(file.refresh)
        self._data.series = {file.name: file.series for file in self._files if file.series}


class _SeriesFile:
    def __init__(self, name: str, settings: SeriesSettings) -> None:
        self.name, self._settings = name, settings
        self.series: Series | None = None
        self.trouble = ""
        self._version: object = None
        self._ends_its_lines: set[object] = set()
        """The files that have been seen with a line end at their end."""
        self._is_settled = self._is_unfinished = False

    def refresh(self) -> None:
        stats = _stats(Path(self._settings.path)) if self._settings.path else []
        was_settled = self._is_settled
        self._is_settled = all(abs(time.time() - changed) > _SETTLED_S for changed, *_ in stats)
        if self._version != stats or (self._is_unfinished and self._is_settled != was_settled):
            self._version, before = stats, self.trouble
            self.trouble = self._read()
            if self.trouble and self.trouble != before:
                log.warning(self.trouble)

    def _read(self) -> str:
        """Returns what is wrong."""
        from remem.files import read_series  # it loads polars, which the executor needs for nothing else

        self._is_unfinished = False
        try:
            fresh = read_series(self.name, self._settings, tell=self._tell, prepare=self._whole_lines)
            self._require_as_long(fresh)
        except Exception as error:  # no file may stop the trading
            if self._is_unfinished and not self._is_settled:
                return self.trouble
            why = str(error) if isinstance(error, UserError) else f"Series {self.name}: {described(error)}."
            kept = f" Its {len(self.series):,} earlier values stay in use." if self.series else ""
            return " ".join(why.split()) + kept
        self.series = fresh
        if self._is_unfinished and self._is_settled:
            return f"Series {self.name}: its last line is left out until it has a line end."
        return ""

    def _require_as_long(self, fresh: Series) -> None:
        """A file that is being written anew reads well, and lacks its end."""
        if self.series and len(fresh) < len(self.series) and fresh.known_at[-1] < self.series.known_at[-1]:
            raise UserError(
                f"Series {self.name}: {self._settings.path} has lost its last rows. "
                "If that is meant, restart the bot."
            )

    def _whole_lines(self, source: "Source") -> "Source":
        """Half of 1234.5 reads as well as the whole. Yet some programs never end their last line."""
        from remem.files.formats.tables import is_delimited

        content = source.content
        end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        if not is_delimited(content):
            return source
        if not content[end:].strip(b" \t\0\x1a"):
            self._ends_its_lines.add(source.path)
        elif source.path in self._ends_its_lines or (self.series and not self._is_settled):
            self._is_unfinished = True
            return replace(source, content=content[:end])
        return source

    def _tell(self, notes: Iterable[str]) -> None:
        for note in notes if self.series is None else ():
            log.warning(note)


def _stats(path: Path) -> list[tuple[float, int, float]]:
    """When each file was written, its size, and when its permissions changed. Empty where there is none."""
    with suppress(OSError):
        found = map(Path.stat, sorted(path.rglob("*")) if path.is_dir() else [path])
        return [(each.st_mtime, each.st_size, each.st_ctime) for each in found]
    return []
