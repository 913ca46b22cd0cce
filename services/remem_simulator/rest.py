"""The simulator's REST routes."""

import json
import time
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remem.times import interval_name
from remem_simulator import wire
from remem_simulator.exchange import Exchange
from remem_simulator.refusals import RateLimit, Refused, blocked

_DEFAULT_ROWS, _MOST_ROWS = 500, 1000
_SMALLEST_MICROSECONDS = 10**14


class Rest:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._limit = RateLimit()
        self._second = self._weight = 0
        self.routes = [
            Route("/api/v3/ping", self._guarded(lambda request: {}, 1)),
            Route("/api/v3/time", self._guarded(lambda request: {"serverTime": exchange.now()}, 1)),
            Route("/api/v3/exchangeInfo", self._guarded(self._exchange_info, 20)),
            Route("/api/v3/klines", self._guarded(self._klines, 2)),
        ]

    def _guarded(
        self, answer: Callable[[Request], object], weight: int
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            faults = self._exchange.faults
            if refusal := blocked(faults.refuse_rest) if faults.refuse_rest else self._limit.refusal(faults):
                return refusal
            try:
                return JSONResponse(answer(request), headers={"X-MBX-USED-WEIGHT-1M": str(self._use(weight))})
            except Refused as refused:
                return refused.response

        return endpoint

    def _use(self, weight: int) -> int:
        """Weight is counted by the second, so that a polite client is not held to the exchange's pace."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._weight = second, 0
        self._weight += weight
        return self._weight

    def _exchange_info(self, request: Request) -> wire.Json:
        exchange, query = self._exchange, request.query_params
        try:
            names = [query["symbol"]] if "symbol" in query else list(json.loads(query.get("symbols", "[]")))
        except (ValueError, TypeError):
            raise Refused(-1100, "Illegal characters found in parameter 'symbols'.") from None
        limit = {"rateLimitType": "REQUEST_WEIGHT", "interval": "MINUTE", "intervalNum": 1}
        return {
            "timezone": "UTC",
            "serverTime": exchange.now(),
            "rateLimits": [limit | {"limit": wire.WEIGHT_LIMIT}],
            "exchangeFilters": [],
            "symbols": [
                wire.symbol_entry(exchange.instruments[name], exchange.status(name), exchange.faults)
                for name in map(self._known, names or exchange.instruments)
            ],
            "simulator": exchange.description,
        }

    def _klines(self, request: Request) -> list[list[int | str]]:
        exchange, interval, now = self._exchange, self._exchange.interval, self._exchange.now()
        symbol = self._known(_required(request, "symbol"))
        if _required(request, "interval") != interval_name(interval):
            raise Refused(-1120, "Invalid interval.")
        start, end = _number(request, "startTime", 0), _number(request, "endTime", now)
        limit = min(_number(request, "limit", _DEFAULT_ROWS), _MOST_ROWS) or _DEFAULT_ROWS
        which = slice(limit) if "startTime" in request.query_params else slice(-limit, None)
        rows = exchange.closed(symbol, start + interval - 1, min(end + interval, now))[which].rows()
        if (current := exchange.open_row(symbol, now)) and start <= current[0] <= end:
            rows.append(current)
        unit = 1000 if request.headers.get("x-mbx-time-unit", "").upper() == "MICROSECOND" else 1
        return [wire.kline_row(row, interval, unit) for row in rows[which]]

    def _known(self, symbol: object) -> str:
        if not isinstance(symbol, str) or symbol not in self._exchange.instruments:
            raise Refused(-1121, "Invalid symbol.")
        return symbol


def _required(request: Request, name: str) -> str:
    if not request.query_params.get(name):
        raise Refused(-1102, f"Mandatory parameter '{name}' was not sent, was empty/null, or malformed.")
    return request.query_params[name]


def _number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, str(default))
    if not text.isdecimal() or len(text) > 18:
        raise Refused(-1100, f"Illegal characters found in parameter '{name}'.")
    return int(text) // 1000 if int(text) >= _SMALLEST_MICROSECONDS else int(text)
