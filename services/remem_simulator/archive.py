"""The simulator's archive: a zip and a checksum for each finished day and month."""

import hashlib
import io
import re
import zipfile
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from remem.times import from_datetime, interval_name, parse_time
from remem_simulator import wire
from remem_simulator.exchange import SimulatedExchange, closed

_MICROSECONDS_FROM = parse_time("2025-01-01")
_MISSING = Response("<Error><Code>NoSuchKey</Code></Error>", 404, media_type="application/xml")


class SimulatedArchive:
    def __init__(self, exchange: SimulatedExchange) -> None:
        self._exchange = exchange
        # A zip and its checksum are asked for together.
        self.zipped = lru_cache(maxsize=8)(self._zipped)
        self.routes = [Route("/data/spot/{period}/klines/{symbol}/{interval}/{name}", self._file)]

    def _file(self, request: Request) -> Response:
        """Not async, so that the server runs it in a thread."""
        period, symbol, interval, name = request.path_params.values()
        faults = self._exchange.faults
        match = re.fullmatch(rf"({re.escape(f'{symbol}-{interval}')}-([0-9-]+))\.zip(\.CHECKSUM)?", name)
        known = symbol in self._exchange.candles and interval == interval_name(self._exchange.interval)
        if not match or not known or (period == "monthly" and faults.missing_month):
            return _MISSING
        span = _span(period, match[2])
        if (
            not span
            or span[1] > self._exchange.now()
            or not (content := self.zipped(symbol, match[1], *span))
        ):
            return _MISSING
        if not match[3]:
            return Response(content, media_type="application/zip")
        digest = hashlib.sha256(b"" if faults.bad_checksum else content).hexdigest()
        return Response(f"{digest}  {match[1]}.zip\n", media_type="text/plain")

    def _zipped(self, symbol: str, stem: str, start: int, end: int) -> bytes:
        interval, forced = self._exchange.interval, self._exchange.faults.archive_unit
        rows = closed(self._exchange.candles[symbol], start, end).rows()
        if not rows:
            return b""
        unit = 1000 if forced == "us" or (not forced and start >= _MICROSECONDS_FROM) else 1
        text = "".join(",".join(map(str, wire.kline_row(row, interval, unit))) + "\n" for row in rows)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{stem}.csv"), text, zipfile.ZIP_DEFLATED, compresslevel=1)
        return content.getvalue()


def _span(period: str, date: str) -> tuple[int, int] | None:
    try:
        first = datetime.strptime(date, {"daily": "%Y-%m-%d", "monthly": "%Y-%m"}[period]).replace(tzinfo=UTC)
        after = (
            first + timedelta(days=1) if period == "daily" else (first + timedelta(days=31)).replace(day=1)
        )
    except (KeyError, ValueError, OverflowError):
        return None
    return from_datetime(first), from_datetime(after)
