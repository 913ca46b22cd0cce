"""Binance's public REST routes for spot, within their rate limits."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Self, TypeVar

import httpx2

from remem.errors import Unavailable, UserError
from remem.market.candles import Candles, Row
from remem.runtime.http import cannot_reach, host_of
from remem.runtime.retries import RequestFailed, retrying
from remem.settings.feed import FUTURES
from remem.times import DAY, SECOND, interval_name
from remem_feed import metrics
from remem_feed.binance import payloads
from remem_feed.network import feed_client, whole_header

T = TypeVar("T")

PAGE = 1000
SETTLE_MS = 3 * SECOND
"""REST lags the market, so a row counts as closed only this long after its close."""

_DEADLINE_S = 90.0
"""For a whole request. httpx2's own time-outs leave out a SOCKS handshake, and a reply that trickles."""
_LONGEST_WAIT_S = 65.0
_WEIGHT_SHARE, _UNHURRIED_WEIGHT_SHARE = 0.8, 0.5
_SYMBOLS_A_REQUEST = 100
_LARGE_REPLY = 2**19
_BAD_INTERVAL, _BAD_SYMBOL, _CLOSED_SYMBOL = -1120, -1121, -1122


class UnknownSymbol(UserError):
    pass


class RegionBlock(UserError):
    pass


def region_block(url: str, is_futures: bool) -> RegionBlock:
    if is_futures:
        return RegionBlock(
            f"{host_of(url)} does not serve your region (HTTP 451). Binance closes its perpetuals to some "
            'countries, such as the United States. Spot may be open to you: set exchange.venue = "binance" '
            f'or "binance.us". Backtests and `remem demo --venue {FUTURES}` need no exchange.'
        )
    return RegionBlock(
        f"{host_of(url)} does not serve your region (HTTP 451). In the United States, set "
        'exchange.venue = "binance.us"; elsewhere, point exchange.rest_url and exchange.stream_url '
        "at an endpoint that serves you."
    )


class BinanceRest:
    """Raises `Unavailable` for what is worth trying again later, and `UserError` for what is not."""

    _API, _IS_FUTURES = "/api/v3", False

    def __init__(self, url: str, on_failure: Callable[[], None] = lambda: None) -> None:
        self._url, self._host, self._on_failure = url.rstrip("/"), host_of(url), on_failure
        self._http = feed_client(url)
        self._weight_limit = 1200  # the lowest of the venues', until exchangeInfo tells
        self._quiet_until = self._crowded_until = 0.0
        self._ban = ""
        self._simulated = False
        self.trouble = ""
        """Why the last request failed, if it did."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def server_time(self) -> int:
        return await self._call(f"{self._API}/time", lambda reply: payloads.milliseconds(reply["serverTime"]))

    async def exchange_info(self, symbols: Sequence[str]) -> payloads.ExchangeInfo:
        """Without `symbols`, or if one of them is unknown, the answer lists all that the exchange has."""
        try:
            parts = [
                await self._exchange_info(symbols[first : first + _SYMBOLS_A_REQUEST])
                for first in range(0, max(len(symbols), 1), _SYMBOLS_A_REQUEST)
            ]
        except UnknownSymbol:
            parts = [await self._exchange_info(())]
        instruments = {symbol: rules for part in parts for symbol, rules in part.instruments.items()}
        shares = frozenset(symbol for part in parts for symbol in part.shares)
        return parts[0]._replace(instruments=instruments, shares=shares)

    async def turnovers(self) -> dict[str, float]:
        """Each pair's quote volume in the last 24 hours. It weighs as much as forty pages of rows."""
        return await self._call("/api/v3/ticker/24hr", payloads.turnovers, {"type": "MINI"})

    async def rows(
        self, symbol: str, interval: int, start: int, end: int, **more: str
    ) -> AsyncIterator[list[Row]]:
        """Pages of the rows that open from `start` on and have closed by `end`, unchecked.

        Rows carry no closed flag, so keep `end` at least `SETTLE_MS` behind the server's time.
        """
        last, path = end - interval, f"{self._API}/klines"
        while start <= last:
            limit = min(PAGE, (last - start) // interval + 1)  # among perpetuals, the weight grows with it
            query = {"symbol": symbol, "interval": interval_name(interval), "limit": limit}
            query |= {"startTime": start, "endTime": last, **more}
            page = await self._call(path, lambda reply: [*map(payloads.rest_row, reply)], query)
            rows = sorted({row[0]: row for row in page if start <= row[0] <= last}.values())
            if not rows:
                return
            yield rows
            start = rows[-1][0] + (1 if rows[-1][0] + interval <= last else interval)

    async def candles(
        self, symbol: str, interval: int, start: int, end: int, series: str = ""
    ) -> AsyncIterator[Candles]:
        """The same pages, less the impossible bars, which are counted.

        A simulator keeps its daily history and its panel apart from the bars that it replays, by `series`.
        """
        more = {"series": series} if series and self._simulated else {}
        async for rows in self.rows(symbol, interval, start, end, **more):
            if possible := [row for row in rows if metrics.admit(symbol, row)]:
                yield Candles.from_rows(symbol, interval, possible)

    async def days(self, symbol: str, start: int, end: int) -> Candles:
        """The possible daily bars that open from `start` on and have closed by `end`."""
        pages = [page async for page in self.candles(symbol, DAY, start, end, "daily")]
        return Candles.join([Candles.from_rows(symbol, DAY, []), *pages])

    async def give_way(self) -> None:
        """Call it between requests that can wait. It leaves half of each minute's weight to the others."""
        await asyncio.sleep(max(0, self._crowded_until - time.monotonic()))

    async def resume_simulator(self, time: int) -> None:
        """Tell a simulator, which keeps no state, how far this home has got."""
        await self._call("/simulator/resume", dict, {"time": time}, method="POST")

    async def _exchange_info(self, symbols: Sequence[str]) -> payloads.ExchangeInfo:
        """`showPermissionSets=false` would shorten the answer, but hide which pairs are tokenised shares."""
        query = {"symbols": json.dumps(symbols, separators=(",", ":"), ensure_ascii=False)} if symbols else {}
        info = await self._call(f"{self._API}/exchangeInfo", payloads.exchange_info, query)
        self._weight_limit = info.weight_limit or self._weight_limit
        self._simulated = info.simulation is not None
        return info

    async def _call(
        self, path: str, read: Callable[[Any], T], query: dict[str, Any] | None = None, method: str = "GET"
    ) -> T:
        try:
            reply: httpx2.Response = await retrying()(self._request, method, path, query or {})
            answer = await self._read(reply, path, read)
        except (Unavailable, RegionBlock) as error:
            self.trouble = str(error)
            self._on_failure()
            raise
        self.trouble = ""
        return answer

    async def _read(self, reply: httpx2.Response, path: str, read: Callable[[Any], T]) -> T:
        try:
            if len(reply.content) > _LARGE_REPLY:
                return await asyncio.to_thread(lambda: read(reply.json()))
            return read(reply.json())
        except payloads.MALFORMED:
            raise Unavailable(f"{self._host} does not answer {path} as Binance does.") from None

    async def _request(self, method: str, path: str, query: dict[str, Any]) -> httpx2.Response:
        await self._wait_for_turn()
        params, body = (query, None) if method == "GET" else (None, query)
        try:
            async with asyncio.timeout(_DEADLINE_S):
                reply = await self._http.request(method, self._url + path, params=params, json=body)
        except (httpx2.ConnectError, httpx2.TimeoutException, TimeoutError) as error:
            raise Unavailable(cannot_reach("the exchange", self._url, error)) from error
        except httpx2.HTTPError as error:  # most likely a kept connection that the server had closed
            raise RequestFailed(cannot_reach("the exchange", self._url, error), will_pass=True) from error
        self._note_limits(reply)
        if not reply.is_success:
            raise self._refusal(reply, query)
        return reply

    async def _wait_for_turn(self) -> None:
        while (wait_s := self._quiet_until - time.monotonic()) > 0:
            if self._ban or wait_s > _LONGEST_WAIT_S:
                raise Unavailable(self._ban or f"{self._host} has asked for a pause in requests (HTTP 429).")
            await asyncio.sleep(wait_s)
        self._ban = ""

    def _note_limits(self, reply: httpx2.Response) -> None:
        pause_s, rest_of_minute_s = 0.0, 61 - time.time() % 60
        used = whole_header(reply, "x-mbx-used-weight-1m") / self._weight_limit
        if used > _UNHURRIED_WEIGHT_SHARE:
            self._crowded_until = time.monotonic() + rest_of_minute_s
        if reply.status_code in (418, 429):
            pause_s = whole_header(reply, "retry-after") or (120 if reply.status_code == 418 else 60)
            metrics.RATE_LIMITED.inc()
        elif used > _WEIGHT_SHARE:
            pause_s = rest_of_minute_s
        if reply.status_code == 418:
            self._ban = (
                f"{self._host} has banned this address for {pause_s:.0f} s for too many requests "
                "(HTTP 418). Stop other programs that call it from here."
            )
        self._quiet_until = max(self._quiet_until, time.monotonic() + pause_s)

    def _refusal(self, reply: httpx2.Response, query: dict[str, Any]) -> Exception:
        status = reply.status_code
        if status == 451:
            return region_block(self._url, self._IS_FUTURES)
        if status == 418:
            return Unavailable(self._ban)
        if status == 403:
            return Unavailable(f"A firewall at {self._host} refused a request (HTTP 403).")
        try:
            code, text = int(reply.json()["code"]), str(reply.json()["msg"])[:200]
        except payloads.MALFORMED:
            code, text = 0, reply.reason_phrase
        answer = f"The exchange at {self._host} answers HTTP {status} ({text.rstrip('.')})."
        if status == 429 or reply.is_server_error:
            return RequestFailed(answer, will_pass=True)
        if not code:  # something in between has answered, such as a hotel's portal
            return Unavailable(answer)
        if code in (_BAD_SYMBOL, _CLOSED_SYMBOL) or "symbols" in query:
            return UnknownSymbol(f"{self._host} has no symbol {query.get('symbol')}. Write it as BTCUSDT is.")
        if code == _BAD_INTERVAL:
            return UserError(f"{self._host} has no {query['interval']} bars. Choose another market.interval.")
        return UserError(f"{self._host} refused a request ({code}: {text}). Check exchange.rest_url.")
