"""One client's connection to the simulator's streams."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from remem.runtime.service import together
from remem.times import interval_name
from remem_simulator import wire
from remem_simulator.exchange import Exchange
from remem_simulator.refusals import blocked

_UPDATE_MS = 2000
_QUICKEST_UPDATE_S = 0.05
_LONGEST_SLEEP_S = 0.1
_MOST_STREAMS = 1024


class _Over(Exception):
    """Ends all of a connection's tasks."""


class Connection:
    def __init__(self, socket: WebSocket, exchange: Exchange, quotes: bool) -> None:
        self._socket, self._exchange, self._quotes = socket, exchange, quotes
        self._combined = socket.url.path == "/stream"
        names = socket.query_params.get("streams") or socket.path_params.get("names", "")
        self._subscribe([name for name in names.split("/") if name])
        self._opened = time.monotonic()
        self.cut: str | None = None
        """Set it to "close", "drop" or "shutdown" to end the connection in that way."""

    async def serve(self) -> None:
        faults = self._exchange.faults
        if status := faults.refuse_handshake or (503 if faults.stream_down else None):
            await self._socket.send_denial_response(blocked(status))
            return
        await self._socket.accept()
        # Starlette raises RuntimeError for a send after the client has gone.
        with suppress(_Over, WebSocketDisconnect, RuntimeError):
            await together(
                self._listen(), self._watch(), *([] if self._exchange.lockstep else [self._push()])
            )

    def _subscribe(self, names: list[str]) -> None:
        """Like the exchange, it accepts a name that it does not know and sends nothing for it."""
        self._names = dict.fromkeys(names[:_MOST_STREAMS])
        symbols, kline = self._exchange.instruments, f"kline_{interval_name(self._exchange.interval)}"
        self._klines = [symbol for symbol in symbols if f"{symbol.lower()}@{kline}" in self._names]
        self._books = [symbol for symbol in symbols if f"{symbol.lower()}@bookTicker" in self._names]

    async def _watch(self) -> None:
        while not (manner := self._end_due()):
            await asyncio.sleep(_LONGEST_SLEEP_S)
        if manner == "shutdown":
            notice = {"e": "serverShutdown", "E": self._exchange.now()}
            await self._send([{"stream": "!serverShutdown", "data": notice}])
            await asyncio.sleep(5)
        if manner != "drop":
            await self._socket.close(1001)
        raise _Over

    def _end_due(self) -> str | None:
        faults = self._exchange.faults
        if faults.stream_down:
            return "drop"
        return faults.cut if time.monotonic() - self._opened > faults.cut_after_s else self.cut

    async def _push(self) -> None:
        exchange, rate = self._exchange, 1000 * (self._exchange.speed or 1)
        sent, update_due = exchange.now(), 0.0
        while True:
            now = exchange.now()
            closes = self._closes(sent, now)
            if closes or now >= update_due:
                await self._send(self._book_events(now) + closes + self._open_updates(now))
                update_due = now + max(_UPDATE_MS, _QUICKEST_UPDATE_S * rate)
            sent = now
            wake = min(update_due, now - now % exchange.interval + exchange.interval)
            await asyncio.sleep(min((wake - exchange.now()) / rate, _LONGEST_SLEEP_S))

    def _closes(self, after: int, until: int) -> list[wire.Json]:
        exchange, faults = self._exchange, self._exchange.faults
        rows = []
        for symbol in self._klines if exchange.lockstep else filter(exchange.streams_klines, self._klines):
            candles = exchange.closed(symbol, after, until)
            if faults.missed_close and not exchange.lockstep:
                candles = candles[~faults.missed_close.among(symbol, candles.interval, candles.open_time)]
            rows += [(row, symbol) for row in candles.rows()] * (2 if faults.repeated_close else 1)
        return [wire.kline_event(symbol, exchange.interval, row, until) for row, symbol in sorted(rows)]

    def _open_updates(self, now: int) -> list[wire.Json]:
        exchange = self._exchange
        rows = (
            (symbol, exchange.open_row(symbol, now))
            for symbol in filter(exchange.streams_klines, self._klines)
        )
        return [wire.kline_event(symbol, exchange.interval, row, now) for symbol, row in rows if row]

    def _book_events(self, now: int) -> list[wire.Json]:
        exchange = self._exchange
        quoted = (symbol for symbol in self._books if self._quotes and exchange.status(symbol) != "BREAK")
        rows = ((symbol, exchange.open_row(symbol, now)) for symbol in quoted)
        return [wire.book_event(exchange.instruments[symbol], row[1], now) for symbol, row in rows if row]

    async def _send(self, events: list[wire.Json]) -> None:
        if not self._exchange.faults.silent and not self._exchange.faults.stream_down:
            for event in events:
                await self._socket.send_json(event if self._combined else event["data"])

    async def _listen(self) -> None:
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            reply = await self._answer(message.get("text") or "")
            if not self._exchange.faults.silent:
                await self._socket.send_json(reply)
        raise _Over

    async def _answer(self, text: str) -> wire.Json:
        try:
            command = json.loads(text)
        except ValueError:
            return {"code": 3, "msg": "Invalid JSON"}
        try:
            result = await self._obey(command["method"], command.get("params") or [])
        except (KeyError, TypeError, ValueError, OverflowError):
            return {"code": 2, "msg": "Invalid request"}
        return {"result": result, "id": command.get("id")}

    async def _obey(self, method: str, params: list[Any]) -> object:
        match method, params:
            case "SUBSCRIBE", list(names):
                self._subscribe([*self._names, *names])
            case "UNSUBSCRIBE", list(names):
                self._subscribe([name for name in self._names if name not in names])
            case "LIST_SUBSCRIPTIONS", _:
                return list(self._names)
            case "NEXT_BAR", [int(after)] if self._exchange.lockstep:
                return await self._next_bar(after)
            case _:
                raise ValueError(method)
        return None

    async def _next_bar(self, after: int) -> wire.Json | None:
        """The simulator's own command. The client says where it is, so either side can restart."""
        now = await self._exchange.step(after, self._klines)
        if now is None:
            return None
        return {"time": now, "events": self._book_events(now) + self._closes(after, now)}
