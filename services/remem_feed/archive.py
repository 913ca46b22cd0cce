"""Binance's archive of candles and funding: a zip for each month or day, with a checksum beside it."""

import asyncio
import hashlib
import io
import zipfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import TypeVar
from urllib.parse import quote

import httpx2
import structlog

from remem.errors import Unavailable, UserError
from remem.market.candles import Candles
from remem.market.funding import Funding, Settlement
from remem.runtime.http import TooLarge, cannot_reach, host_of, read_capped
from remem.runtime.retries import RequestFailed, retrying
from remem.times import DAY, from_datetime, interval_name, to_datetime
from remem_feed.binance import payloads
from remem_feed.network import feed_client, whole_header

T = TypeVar("T")

MAX_ZIP_BYTES = 250_000_000
_MAX_FUNDING_BYTES = 1_000_000
_RECENT = 45 * DAY
"""A month's file appears up to a week after it ends. Until then only its days' files exist."""

log = structlog.get_logger()


async def archive_candles(
    url: str, symbol: str, interval: int, start: int, end: int
) -> AsyncIterator[Candles]:
    """The archive's candles that open from `start` on and closed by `end`, oldest first, a file at a time.

    `url` is the venue's folder. A month that is absent or fails its checksum is taken from its days' files.
    What those lack too is left out, for the caller to ask REST for. Raises `Unavailable` if the archive
    does not answer.
    """
    listed = False
    async with feed_client(url) as http:
        archive = _Archive(http, url, symbol)
        for month, month_end in months(start, end):
            candles = await archive.candles(interval, "monthly", f"{to_datetime(month):%Y-%m}")
            # Months from before the symbol was listed would cost thirty fruitless requests each.
            listed = listed or archive.has_answered or end - month_end < _RECENT
            days = range(max(month, start // DAY * DAY), min(month_end, end), DAY)
            if candles is not None:
                if wanted := candles.between(start, end - interval + 1):
                    yield wanted
            elif listed and interval <= DAY:
                for day in days:
                    candles = await archive.candles(interval, "daily", f"{to_datetime(day):%Y-%m-%d}")
                    if candles is not None and (wanted := candles.between(start, end - interval + 1)):
                        yield wanted


async def archive_funding(
    url: str, symbol: str, after: int, until: int
) -> AsyncIterator[Sequence[Settlement]]:
    """The settlements later than `after`, up to and including `until`, of the months that the archive has.

    It has no days of them, and no mark prices.
    """
    async with feed_client(url) as http:
        archive = _Archive(http, url, symbol)
        for month, _ in months(after + 1, until + 1):
            if rows := Funding.from_rows(symbol, await archive.funding(month) or ()).between(after, until):
                yield rows


def months(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each calendar month that overlaps the range."""
    month = to_datetime(start // DAY * DAY).replace(day=1)
    while start < end and from_datetime(month) < end:
        following = (month + timedelta(days=32)).replace(day=1)
        yield from_datetime(month), from_datetime(following)
        month = following


class _Archive:
    def __init__(self, http: httpx2.AsyncClient, url: str, symbol: str) -> None:
        self._http, self._url, self._host, self._symbol = http, url.rstrip("/"), host_of(url), symbol
        self.has_answered = False
        """Whether any file of this symbol has been found, sound or not."""

    async def candles(self, interval: int, period: str, date: str) -> Candles | None:
        symbol, bars = self._symbol, interval_name(interval)
        name = f"{symbol}-{bars}-{date}.zip"
        return await self._file(
            f"{period}/klines/{symbol}/{bars}", name, partial(_candles_in, name, symbol, bars)
        )

    async def funding(self, month: int) -> list[Settlement] | None:
        name = f"{self._symbol}-fundingRate-{to_datetime(month):%Y-%m}.zip"
        return await self._file(f"monthly/fundingRate/{self._symbol}", name, _settlements_in)

    async def _file(self, folder: str, name: str, read: Callable[[bytes], T]) -> T | None:
        """None if it is absent or cannot be trusted."""
        path = quote(f"/{folder}/{name}")
        content: bytes | None = await retrying()(self._get, path)
        if content is None:
            return None
        self.has_answered = True
        checksum: bytes = await retrying()(self._get, f"{path}.CHECKSUM") or b""
        try:
            return await asyncio.to_thread(lambda: read(_verified(content, checksum)))
        except UserError as error:
            log.warning("Passed over a file of the archive", file=name, reason=str(error))
            return None

    async def _get(self, path: str) -> bytes | None:
        """None if there is no such file."""
        try:
            async with self._http.stream("GET", self._url + path) as reply:
                body = await read_capped(reply, MAX_ZIP_BYTES)  # a refusal's too, to keep the connection
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Unavailable(cannot_reach("the archive", self._url, error)) from None
        except httpx2.HTTPError:
            text = f"The archive at {self._host} keeps breaking off its answer."
            raise RequestFailed(text, will_pass=True) from None
        except TooLarge:
            limit_mb = MAX_ZIP_BYTES // 10**6
            raise Unavailable(f"{self._host} sends a file over the limit of {limit_mb} MB.") from None
        if reply.status_code == 404:
            return None
        if not reply.is_success:
            raise RequestFailed(
                f"The archive at {self._host} answers HTTP {reply.status_code}.",
                will_pass=reply.status_code == 429 or reply.is_server_error,
                retry_after_s=whole_header(reply, "retry-after"),
            )
        return body


def _verified(content: bytes, checksum: bytes) -> bytes:
    if checksum.lower().split()[:1] != [hashlib.sha256(content).hexdigest().encode()]:
        raise UserError("Its checksum is wrong or missing.")
    return content


def _candles_in(name: str, symbol: str, interval: str, content: bytes) -> Candles:
    # Imported here, in a thread, so that a feed with nothing to fetch never loads polars.
    from remem.files import ReadOptions, survey_bytes

    surveys, notes = survey_bytes(name, content, ReadOptions(symbol, interval, skip_bad_rows=True))
    for note in notes:
        log.warning(note)
    return surveys[0].candles


def _settlements_in(content: bytes) -> list[Settlement]:
    """Each row has the time, the hours since the last one, and the rate. Titles may come first."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if (member := archive.infolist()[0]).file_size > _MAX_FUNDING_BYTES:
                raise UserError("It is too large for a month of funding.")
            lines = archive.read(member).decode("utf-8-sig").split()
        rows = (line.split(",") for line in lines[not lines[0][0].isdecimal() :])
        return [payloads.settlement({"fundingTime": time, "fundingRate": rate}) for time, _, rate in rows]
    except (zipfile.BadZipFile, zlib.error, *payloads.MALFORMED):
        raise UserError("It is no table of funding rates.") from None
