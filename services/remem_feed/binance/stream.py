"""Binance's combined streams of klines, quotes and mark prices."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal, NamedTuple

import structlog
from tenacity import RetryCallState, wait_exponential
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from remem.contracts.feed import Instrument, Quote
from remem.errors import Unavailable
from remem.market.candles import Row
from remem.runtime.http import cannot_reach, host_of, proxy_for, tls_context
from remem.times import interval_name
from remem_feed import metrics
from remem_feed.binance import payloads
from remem_feed.binance.rest import RegionBlock, region_block
from remem_feed.network import CONNECT_TIMEOUT_S

log = structlog.get_logger()

MAX_MESSAGE_BYTES = 2**20
_COMMAND_IDS = {"SUBSCRIBE": 1, "NEXT_BAR": 2}
_NAMES_A_COMMAND = 200
_COMMAND_PAUSE_S = 0.3
"""Binance drops a connection that sends more than five messages a second."""
_BACKOFF = wait_exponential(0.5, max=30)
_BLOCKED_PAUSE_S = 300.0

StreamRoute = Literal["", "/market", "/public"]
"""Spot has no routes. Among perpetuals a route silently lacks the other's streams, and none is /public."""
_KINDS: dict[StreamRoute, tuple[str, ...]] = {
    "": ("kline_{}", "bookTicker"),
    "/market": ("kline_{}", "markPrice"),
    "/public": ("bookTicker",),
}

Books = dict[str, tuple[dict[str, Any], int]]
"""By symbol: the latest quote as it came, and when."""


class Kline(NamedTuple):
    symbol: str
    sent_at: int
    closed: Row | None


class LockstepClose(NamedTuple):
    """One close of a lockstep simulator."""

    time: int
    rows: dict[str, Row]
    instruments: dict[str, Instrument]
    """The rules that change with this bar."""


class Stream:
    """Every method raises `Unavailable` once the connection is no good."""

    def __init__(self, socket: ClientConnection, host: str, interval: int, books: Books) -> None:
        self._socket, self._host, self._interval, self._books = socket, host, interval, books
        self.funding_times: dict[str, int] = {}
        """By symbol: the next settlement, as its latest mark price announced it."""

    async def receive(self, now: int, timeout_s: float) -> Kline | None:
        """The next message if it is a kline. A quote is noted as arriving at market time `now`."""
        try:
            async with asyncio.timeout(timeout_s):
                return self._read(await self._message(), now)
        except TimeoutError:
            return None

    async def take_next(self, now: Callable[[], int], silence_s: float) -> None:
        """Note the next message, where no kline is wanted."""
        try:
            async with asyncio.timeout(silence_s):
                self._read(await self._message(), now())
        except TimeoutError:
            raise Unavailable(f"The stream from {self._host} sends nothing.") from None

    def quote(self, symbol: str) -> Quote | None:
        """Quotes come by the thousand, so only those that are used are checked."""
        return payloads.quote(*self._books[symbol]) if symbol in self._books else None

    async def next_bar(self, after: int, timeout_s: float) -> LockstepClose | None:
        """Step a lockstep simulator to its first close after `after`. None when its data has run out."""
        await self.send("NEXT_BAR", [after])
        try:
            async with asyncio.timeout(timeout_s):
                while "events" not in (step := (reply := await self._message()).get("result") or {}):
                    if reply == {"result": None, "id": _COMMAND_IDS["NEXT_BAR"]}:
                        return None
                    self._read(reply, after)
        except TimeoutError:
            raise Unavailable(f"The simulator at {self._host} has stopped answering.") from None
        klines = (self._read(event, step["time"]) for event in step["events"])
        rows = {kline.symbol: kline.closed for kline in klines if kline and kline.closed}
        instruments = {entry["symbol"]: payloads.instrument(entry) for entry in step.get("symbols", [])}
        return LockstepClose(step["time"], rows, instruments)

    async def send(self, method: str, params: Sequence[object]) -> None:
        try:
            await self._socket.send(
                json.dumps({"method": method, "params": params, "id": _COMMAND_IDS[method]})
            )
        except WebSocketException:
            raise self._lost() from None

    async def _message(self) -> dict[str, Any]:
        try:
            message = json.loads(await self._socket.recv())
        except WebSocketException:
            raise self._lost() from None
        except ValueError:
            message = None
        return message if isinstance(message, dict) else {"data": message}

    def _read(self, message: dict[str, Any], now: int) -> Kline | None:
        if "data" not in message:
            return None  # the answer to a command
        try:
            event = message["data"]
            if event.get("e") == "serverShutdown":
                raise Unavailable(f"The stream server at {self._host} is shutting down.")
            if event.get("e") == "kline" and event["k"]["i"] == interval_name(self._interval):
                return Kline(event["s"], payloads.milliseconds(event["E"]), payloads.closed_row(event))
            if event.get("e", "bookTicker") == "bookTicker":  # on spot it has no type
                self._books[event["s"]] = (event, now)
            elif event["e"] == "markPriceUpdate":
                self.funding_times[event["s"]] = payloads.milliseconds(event["T"])
        except payloads.MALFORMED:
            metrics.REFUSED.inc()
            log.warning("Refused an unreadable message from the exchange", message=repr(message)[:200])
        return None

    def _lost(self) -> Unavailable:
        return Unavailable(f"The stream from {self._host} was cut.")


@asynccontextmanager
async def open_stream(
    url: str, symbols: Sequence[str], interval: int, route: StreamRoute = "", books: Books | None = None
) -> AsyncIterator[Stream]:
    """Connections that are given the same `books` share their quotes.

    The library answers the server's pings, which Binance requires.
    """
    kinds = [kind.format(interval_name(interval)) for kind in _KINDS[route]]
    names = [f"{symbol.lower()}@{kind}" for kind in kinds for symbol in symbols]
    first, *rest = (names[at : at + _NAMES_A_COMMAND] for at in range(0, len(names), _NAMES_A_COMMAND))
    try:
        socket = await connect(
            f"{url.rstrip('/')}{route}/stream?streams={'/'.join(first)}",
            open_timeout=2 * CONNECT_TIMEOUT_S,
            close_timeout=1,
            max_size=MAX_MESSAGE_BYTES,
            compression=None,
            proxy=proxy_for(url),
            ssl=tls_context() if url.startswith("wss") else None,
        )
    except InvalidStatus as refusal:
        if (status := refusal.response.status_code) == 451:
            raise region_block(url, is_futures=bool(route)) from None
        raise Unavailable(f"The stream at {host_of(url)}{route} answers HTTP {status}.") from None
    except (OSError, WebSocketException) as error:
        raise Unavailable(cannot_reach("the exchange's stream", url, error)) from None
    try:
        stream = Stream(socket, host_of(url) + route, interval, {} if books is None else books)
        for more in rest:
            await stream.send("SUBSCRIBE", more)
            await asyncio.sleep(_COMMAND_PAUSE_S)
        yield stream
    finally:
        await socket.close()


def pause_before_reconnecting(state: RetryCallState) -> float:
    blocked = state.outcome and isinstance(state.outcome.exception(), RegionBlock)
    return _BLOCKED_PAUSE_S if blocked else _BACKOFF(state)
