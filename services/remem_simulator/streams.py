"""One client's connection to the simulator's streams."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from remem.market.candles import Row
from remem.runtime.service import together
from remem.times import DAY, NEVER, interval_name
from remem_simulator import wire
from remem_simulator.exchange import SimulatedExchange, closed, open_row
from remem_simulator.faults import Bars, Cut
from remem_simulator.refusals import blocked

_UPDATE_MS = 2000
_QUICKEST_UPDATE_S = 0.05
_LONGEST_SLEEP_S = 0.1
_MOST_STREAMS = 1024


class _Over(Exception):
    """Ends all of a connection's tasks."""


class Connection:
    def __init__(self, socket: WebSocket, exchange: SimulatedExchange, quotes: bool) -> None:
        self._socket, self._exchange, self._quotes = socket, exchange, quotes
        self._combined = socket.url.path.endswith("/stream")
        self._route = "market" if socket.url.path.startswith("/market/") else "public"
        """Among perpetuals. A path without one gets the public streams, and no word of the others."""
        names = socket.query_params.get("streams") or socket.path_params.get("names", "")
        self._subscribe([name for name in names.split("/") if name])
        self._opened = time.monotonic()
        self.cut: Cut | None = None
        """Set it to end the connection in that way."""

    async def serve(self) -> None:
        faults = self._exchange.faults
        if status := faults.refuse_handshake or (503 if self._is_down else None):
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
        exchange = self._exchange
        self._klines = self._named(f"kline_{interval_name(exchange.interval)}", "market")
        self._marks = self._named("markPrice", "market") if exchange.is_futures else []
        self._books = self._named("bookTicker", "public")
        if exchange.is_futures and exchange.lockstep:  # one answer holds all that goes with a bar
            self._books = self._klines

    def _named(self, kind: str, route: str) -> list[str]:
        if self._exchange.is_futures and route != self._route:
            return []
        return [symbol for symbol in self._exchange.symbols if f"{symbol.lower()}@{kind}" in self._names]

    @property
    def _is_down(self) -> bool:
        faults = self._exchange.faults
        return faults.stream_down or (self._exchange.is_futures and faults.route_down == self._route)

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

    def _end_due(self) -> Cut | None:
        faults = self._exchange.faults
        if self._is_down:
            return "drop"
        return faults.cut if time.monotonic() - self._opened > faults.cut_after_s else self.cut

    async def _push(self) -> None:
        exchange, rate = self._exchange, 1000 * (self._exchange.speed or 1)
        sent, update_due = exchange.now(), 0.0
        while True:
            now = exchange.now()
            closes = self._closes(sent, now)
            if closes or now >= update_due:
                await self._send(
                    self._book_events(now) + closes + self._open_updates(now) + self._mark_events(now)
                )
                update_due = now + max(_UPDATE_MS, _QUICKEST_UPDATE_S * rate)
            sent = now
            wake = min(update_due, now - now % exchange.interval + exchange.interval)
            await asyncio.sleep(min((wake - exchange.now()) / rate, _LONGEST_SLEEP_S))

    def _closes(self, after: int, until: int) -> list[wire.Json]:
        exchange = self._exchange
        symbols = self._klines if exchange.lockstep else filter(exchange.streams_klines, self._klines)
        rows = [
            (row, symbol)
            for symbol in symbols
            for row in closed(exchange.candles[symbol], after, until).rows()
        ]
        return [event for row, symbol in sorted(rows) for event in self._close_events(symbol, row, until)]

    def _close_events(self, symbol: str, row: Row, now: int) -> list[wire.Json]:
        """One, unless a fault strikes. These spare a lockstep client, which fetches nothing it missed."""
        faults, interval = self._exchange.faults, self._exchange.interval

        def strikes(bars: Bars | None) -> bool:
            return bool(
                bars and not self._exchange.lockstep and bars.among(symbol, interval, np.array(row[0]))
            )

        if strikes(faults.missed_close):
            return []
        sent_at = now + DAY if strikes(faults.event_time_ahead) else now
        events = [wire.kline_event(symbol, interval, row, sent_at)] * (2 if faults.repeated_close else 1)
        if strikes(faults.bar_time_ahead):
            events.append(wire.kline_event(symbol, interval, (row[0] + DAY, *row[1:]), now + DAY))
        return events

    def _open_updates(self, now: int) -> list[wire.Json]:
        exchange = self._exchange
        symbols = filter(exchange.streams_klines, self._klines)
        rows = ((symbol, open_row(exchange.candles[symbol], now)) for symbol in symbols)
        return [wire.kline_event(symbol, exchange.interval, row, now) for symbol, row in rows if row]

    def _book_events(self, now: int) -> list[wire.Json]:
        exchange = self._exchange
        quoted = (symbol for symbol in self._books if self._quotes and exchange.status(symbol) != "BREAK")
        rows = ((symbol, open_row(exchange.candles[symbol], now)) for symbol in quoted)
        prices = ((exchange.instrument(symbol, now), row[1]) for symbol, row in rows if row)
        return [wire.book_event(rules, price, now, exchange.is_futures) for rules, price in prices]

    def _mark_events(self, now: int) -> list[wire.Json]:
        return [self._mark_event(symbol, now) for symbol in self._marks]

    def _mark_event(self, symbol: str, now: int) -> wire.Json:
        """The mark is the latest open. Zero stands for a price or a next settlement that there is not."""
        candles, due = self._exchange.candles[symbol], self._exchange.funding[symbol].next_after(now)
        begun = int(candles.open_time.searchsorted(now, "right"))
        return wire.mark_event(
            symbol, candles.open.item(begun - 1) if begun else 0, due if due < NEVER else 0, now
        )

    async def _send(self, events: list[wire.Json]) -> None:
        if not self._exchange.faults.silent and not self._is_down:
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
        """The simulator's own command. The client says where it is, so either side can restart.

        `symbols` has the entries of `exchangeInfo` that change with this bar.
        """
        exchange = self._exchange
        now = await exchange.step(after, self._klines)
        if now is None:
            return None
        return {
            "time": now,
            "events": self._book_events(now) + self._closes(after, now) + self._mark_events(now),
            "symbols": [
                exchange.listing(name) for name in self._klines if exchange.rules_changed(name, after, now)
            ],
        }
