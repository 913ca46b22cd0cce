"""The simulator's archive: a zip and a checksum for each finished day and month."""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from remem.times import HOUR, from_datetime, interval_name, parse_time
from remem_simulator import wire
from remem_simulator.exchange import SimulatedExchange, closed

_MICROSECONDS_FROM = parse_time("2025-01-01")
_FUNDING = "fundingRate"
_KLINE_TITLES = (
    *("open_time", "open", "high", "low", "close", "volume", "close_time", "quote_volume", "count"),
    *("taker_buy_volume", "taker_buy_quote_volume", "ignore"),
)
_FUNDING_TITLES = ("calc_time", "funding_interval_hours", "last_funding_rate")
_MISSING = Response("<Error><Code>NoSuchKey</Code></Error>", 404, media_type="application/xml")


class SimulatedArchive:
    def __init__(self, exchange: SimulatedExchange) -> None:
        self._exchange = exchange
        # A zip and its checksum are asked for together.
        self.zipped = lru_cache(maxsize=8)(self._zipped)
        root = "/data/futures/um" if exchange.is_futures else "/data/spot"
        self.routes = [Route(root + "/{period}/klines/{symbol}/{series}/{name}", self._file)]
        if exchange.is_futures:
            self.routes.append(Route(root + "/monthly/fundingRate/{symbol}/{name}", self._file))

    def _file(self, request: Request) -> Response:
        """Not async, so that the server runs it in a thread."""
        given, faults = request.path_params, self._exchange.faults
        period, symbol, series = (
            given.get("period", "monthly"),
            given["symbol"],
            given.get("series", _FUNDING),
        )
        match = re.fullmatch(
            rf"({re.escape(f'{symbol}-{series}')}-([0-9-]+))\.zip(\.CHECKSUM)?", given["name"]
        )
        interval = interval_name(self._exchange.interval)
        known = symbol in self._exchange.candles and given.get("series", interval) == interval
        if not match or not known or (period == "monthly" and faults.missing_month):
            return _MISSING
        span = _span(period, match[2])
        if (
            not span
            or span[1] > self._exchange.now()
            or not (content := self.zipped(symbol, series, match[1], *span))
        ):
            return _MISSING
        if not match[3]:
            return Response(content, media_type="application/zip")
        digest = hashlib.sha256(b"" if faults.bad_checksum else content).hexdigest()
        return Response(f"{digest}  {match[1]}.zip\n", media_type="text/plain")

    def _zipped(self, symbol: str, series: str, stem: str, start: int, end: int) -> bytes:
        """Only the perpetuals' files have titles."""
        read, titles = (
            (self._funding, _FUNDING_TITLES) if series == _FUNDING else (self._klines, _KLINE_TITLES)
        )
        if not (rows := list(read(symbol, start, end))):
            return b""
        lines = [titles, *rows] if self._exchange.is_futures else rows
        text = "".join(",".join(map(str, line)) + "\n" for line in lines)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{stem}.csv"), text, zipfile.ZIP_DEFLATED, compresslevel=1)
        return content.getvalue()

    def _klines(self, symbol: str, start: int, end: int) -> Iterator[Sequence[object]]:
        exchange = self._exchange
        usual = "us" if start >= _MICROSECONDS_FROM and not exchange.is_futures else "ms"
        unit = 1000 if (exchange.faults.archive_unit or usual) == "us" else 1
        for row in closed(exchange.candles[symbol], start, end).rows():
            yield wire.kline_row(row, exchange.interval, unit)

    def _funding(self, symbol: str, start: int, end: int) -> Iterator[Sequence[object]]:
        for before, (time, rate, _) in pairwise([(0, 0.0, 0.0), *self._exchange.funding[symbol].rows]):
            if start <= time < end:
                yield wire.funding_stamp(time), min((time - before[0]) // HOUR, 8), wire.amount(rate)


def _span(period: str, date: str) -> tuple[int, int] | None:
    try:
        first = datetime.strptime(date, {"daily": "%Y-%m-%d", "monthly": "%Y-%m"}[period]).replace(tzinfo=UTC)
        after = (
            first + timedelta(days=1) if period == "daily" else (first + timedelta(days=31)).replace(day=1)
        )
    except (KeyError, ValueError, OverflowError):
        return None
    return from_datetime(first), from_datetime(after)
