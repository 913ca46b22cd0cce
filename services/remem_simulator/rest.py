"""The simulator's REST routes."""

import itertools
import json
import time
from bisect import bisect_right
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remem.market.candles import Candles
from remem.settings.feed import FUTURES
from remem.times import DAY, SECOND, interval_name
from remem_simulator import wire
from remem_simulator.exchange import SimulatedExchange, closed, open_row
from remem_simulator.refusals import RateLimit, Refused, blocked, error

_DEFAULT_ROWS, _MOST_ROWS, _MOST_FUTURES_ROWS = 500, 1000, 1500
_DEFAULT_SETTLEMENTS, _MOST_SETTLEMENTS = 100, 1000
_SMALLEST_MICROSECONDS = 10**14


class Rest:
    def __init__(self, exchange: SimulatedExchange) -> None:
        self._exchange = exchange
        self._limit = RateLimit()
        self._second = self._weight = 0
        self._times_told = itertools.count(1)
        self.routes = self._futures_routes() if exchange.is_futures else self._spot_routes()

    def _spot_routes(self) -> list[Route]:
        return [
            Route("/api/v3/ping", self._guarded(lambda request: {}, 1)),
            Route("/api/v3/time", self._guarded(self._time, 1)),
            Route("/api/v3/exchangeInfo", self._guarded(self._exchange_info, 20)),
            Route("/api/v3/klines", self._guarded(self._klines, 2)),
            Route("/api/v3/ticker/24hr", self._guarded(self._tickers, 80)),
            Route("/fapi/{rest:path}", _other_venue("binance")),
        ]

    def _futures_routes(self) -> list[Route]:
        return [
            Route("/fapi/v1/ping", self._guarded(lambda request: {}, 1)),
            Route("/fapi/v1/time", self._guarded(self._time, 1)),
            Route("/fapi/v1/exchangeInfo", self._guarded(self._contracts, 1)),
            Route("/fapi/v1/klines", self._guarded(self._klines, _weight_by_limit)),
            Route("/fapi/v1/ticker/24hr", self._guarded(self._tickers, 40)),
            Route("/fapi/v1/fundingRate", self._guarded(self._settlements, 0)),
            Route("/api/{rest:path}", _other_venue(FUTURES)),
        ]

    def _guarded(
        self, answer: Callable[[Request], object], weight: int | Callable[[Request], int]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            if refusal := self._limit.refusal(self._exchange.faults):
                return refusal
            try:
                if isinstance(content := answer(request), Response):
                    return content
                used = self._use(weight(request) if callable(weight) else weight)
                return JSONResponse(content, headers={"X-MBX-USED-WEIGHT-1M": str(used)})
            except Refused as refused:
                return refused.response

        return endpoint

    def _use(self, weight: int) -> int:
        """Weight is counted by the second, so that a polite client is not held to the exchange's pace."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._weight = second, 0
        self._weight += weight
        return self._weight

    def _time(self, request: Request) -> wire.Json:
        ahead = self._exchange.faults.server_time_ahead and next(self._times_told) % 3 == 0
        return {"serverTime": self._exchange.now() + (DAY if ahead else 0)}

    def _tickers(self, request: Request) -> list[wire.Json]:
        days = map(self._exchange.last_day, self._exchange.symbols)
        return [wire.ticker(day) for day in days if len(day)]

    def _exchange_info(self, request: Request) -> wire.Json:
        exchange, query = self._exchange, request.query_params
        try:
            names = [query["symbol"]] if "symbol" in query else list(json.loads(query.get("symbols", "[]")))
        except (ValueError, TypeError):
            raise Refused(-1100, "Illegal characters found in parameter 'symbols'.") from None
        hidden: wire.Json = {"permissionSets": []} if query.get("showPermissionSets") == "false" else {}
        listings = (exchange.listing(name) for name in map(self._known, names or exchange.symbols))
        return self._listed([listing | hidden for listing in listings], wire.WEIGHT_LIMIT)

    def _contracts(self, request: Request) -> wire.Json:
        return self._listed([*map(self._exchange.listing, self._exchange.symbols)], wire.FUTURES_WEIGHT_LIMIT)

    def _listed(self, listings: list[wire.Json], weight_limit: int) -> wire.Json:
        limit = {"rateLimitType": "REQUEST_WEIGHT", "interval": "MINUTE", "intervalNum": 1}
        return {
            "timezone": "UTC",
            "serverTime": self._exchange.now(),
            "rateLimits": [limit | {"limit": weight_limit}],
            "exchangeFilters": [],
            "symbols": listings,
            "simulator": self._exchange.description,
        }

    def _settlements(self, request: Request) -> list[wire.Json] | Response:
        exchange, symbol = self._exchange, self._known(_required(request, "symbol"))
        if exchange.faults.refuse_funding:
            return blocked(403)
        delay = 0 if exchange.lockstep else int(exchange.faults.funding_delay_s * SECOND)
        start, end = _number(request, "startTime", 0), _number(request, "endTime", _SMALLEST_MICROSECONDS)
        shown = exchange.funding[symbol].between(start - SECOND, min(end, exchange.now() - delay))
        rows = [row for row in shown if start <= wire.funding_stamp(row[0]) <= end]
        limit = min(_number(request, "limit", 0), _MOST_SETTLEMENTS) or _DEFAULT_SETTLEMENTS
        return [wire.funding_entry(symbol, row) for row in (rows[:limit] if start else rows[-limit:])]

    def _klines(self, request: Request) -> list[list[int | str]]:
        candles, now = self._series(request), self._exchange.now()
        interval = candles.interval
        start, end = _number(request, "startTime", 0), _number(request, "endTime", now)
        most = _MOST_FUTURES_ROWS if self._exchange.is_futures else _MOST_ROWS
        limit = min(_number(request, "limit", _DEFAULT_ROWS), most) or _DEFAULT_ROWS
        which = slice(limit) if "startTime" in request.query_params else slice(-limit, None)
        rows = closed(candles, start + interval - 1, min(end + interval, now))[which].rows()
        if (current := open_row(candles, now)) and start <= current[0] <= end:
            rows.append(current)
        unit = 1000 if request.headers.get("x-mbx-time-unit", "").upper() == "MICROSECOND" else 1
        return [wire.kline_row(row, interval, unit) for row in rows[which]]

    def _series(self, request: Request) -> Candles:
        """The simulator's own parameter `series` asks for the daily history or the panel's bars."""
        exchange, symbol = self._exchange, _required(request, "symbol")
        wanted = _required(request, "interval")
        if request.query_params.get("series") == "panel":
            return self._panel_bars(symbol, wanted)
        traded = symbol in exchange.symbols
        if traded and wanted == interval_name(exchange.interval) and "series" not in request.query_params:
            return exchange.candles[symbol]
        if not traded and (symbol not in exchange.daily or symbol == exchange.faults.delisted):
            raise Refused(-1121, "Invalid symbol.")
        if wanted != "1d":
            raise Refused(-1120, "Invalid interval.")
        return exchange.daily.get(symbol) or Candles.from_rows(symbol, DAY, [])

    def _panel_bars(self, symbol: str, interval: str) -> Candles:
        if symbol not in self._exchange.panel or symbol == self._exchange.faults.delisted:
            raise Refused(-1121, "Invalid symbol.")
        if interval != interval_name((bars := self._exchange.panel_bars(symbol)).interval):
            raise Refused(-1120, "Invalid interval.")
        return bars

    def _known(self, symbol: object) -> str:
        if not isinstance(symbol, str) or symbol not in self._exchange.symbols:
            raise Refused(-1121, "Invalid symbol.")
        return symbol


def _other_venue(venue: str) -> Response:
    return error(400, -1000, f'This simulator serves exchange.venue = "{venue}"')


def _weight_by_limit(request: Request) -> int:
    return (1, 2, 5, 10)[bisect_right((100, 500, 1001), _number(request, "limit", _DEFAULT_ROWS))]


def _required(request: Request, name: str) -> str:
    if not request.query_params.get(name):
        raise Refused(-1102, f"Mandatory parameter '{name}' was not sent, was empty/null, or malformed.")
    return request.query_params[name]


def _number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, str(default))
    if not text.isdecimal() or len(text) > 18:
        raise Refused(-1100, f"Illegal characters found in parameter '{name}'.")
    return int(text) // 1000 if int(text) >= _SMALLEST_MICROSECONDS else int(text)
