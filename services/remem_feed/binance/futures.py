"""Where the REST routes of Binance's USD-M perpetuals differ from those of spot."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from remem.market.funding import Funding, Settlement
from remem.settings.feed import ExchangeSettings
from remem.times import MINUTE
from remem_feed.binance import payloads
from remem_feed.binance.rest import BinanceRest

FUNDING_PAGE = 200
"""It gives up to 1,000, but is reported to allow only a fifth as many requests for more than this."""
_FUNDING_REQUESTS, _FUNDING_WINDOW_S = 400, 300.0
"""`fundingRate` has no weight, but a limit of its own: 500 requests in five minutes."""


class FuturesRest(BinanceRest):
    _API, _IS_FUTURES = "/fapi/v1", True

    def __init__(self, url: str, on_failure: Callable[[], None] = lambda: None) -> None:
        super().__init__(url, on_failure)
        self._funding_asked: deque[float] = deque(maxlen=_FUNDING_REQUESTS)

    async def exchange_info(self, symbols: Sequence[str]) -> payloads.ExchangeInfo:
        """It always lists all that the exchange has."""
        return await self._exchange_info(())

    async def turnovers(self) -> dict[str, float]:
        return await self._call(f"{self._API}/ticker/24hr", payloads.turnovers)

    async def settlements(self, symbol: str, after: int, until: int) -> AsyncIterator[Sequence[Settlement]]:
        """Pages of those later than `after`, up to and including `until`, oldest first."""
        while (start := (after // MINUTE + 1) * MINUTE) <= until:
            end = (until // MINUTE + 1) * MINUTE - 1  # the stamps are some milliseconds late
            page = await self._funding_page({"symbol": symbol, "startTime": start, "endTime": end})
            if rows := Funding.from_rows(symbol, page).between(after, until):
                yield rows
            if not rows or len(page) < FUNDING_PAGE:
                return
            after = rows[-1][0]

    async def _funding_page(self, query: dict[str, object]) -> list[Settlement]:
        if len(self._funding_asked) == _FUNDING_REQUESTS and not self._simulated:
            await asyncio.sleep(self._funding_asked[0] + _FUNDING_WINDOW_S - time.monotonic())
        self._funding_asked.append(time.monotonic())
        path, query = f"{self._API}/fundingRate", query | {"limit": FUNDING_PAGE}
        return await self._call(path, lambda reply: [*map(payloads.settlement, reply)], query)


def rest_of(exchange: ExchangeSettings, on_failure: Callable[[], None] = lambda: None) -> BinanceRest:
    return (FuturesRest if exchange.is_futures else BinanceRest)(exchange.rest_url, on_failure)
