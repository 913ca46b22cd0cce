"""Asks a strategy's `forecast` which coins of the panel will beat the others."""

import inspect
import math
from collections.abc import Callable, Mapping

from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.panel import PanelScale
from remem.strategies.indicator_values import Values
from remem.strategies.indicators import Function
from remem.strategies.views import Market
from remem.times import interval_name, parse_interval


class PanelMarket(Market):
    """The market as a round begins. Its bars are hourly, unless the traded ones are longer."""

    def bars(self, symbol: str, interval: str | None = None) -> Candles:
        own = PanelScale(self._data.timescale.interval).bar
        length = own if interval is None else parse_interval(str(interval))
        if length % own:
            raise UserError(
                f"A forecast sees bars of {interval_name(own)} or a multiple, and not of {interval}."
            )
        candles = self._data.panel_bars(symbol if symbol in self.panel else self._known(symbol), length)
        return candles[: int(candles.open_time.searchsorted(self.time - length, "right"))]

    def indicator(
        self, function: Function, symbol: str, interval: str | None = None, **parameters: object
    ) -> Values:
        own = interval_name(PanelScale(self._data.timescale.interval).bar)
        return super().indicator(function, symbol, interval or own, **parameters)


def takes_the_market(forecast: Callable[..., object]) -> bool:
    """A method of that name which takes something else is the strategy's own helper."""
    return list(inspect.signature(forecast).parameters) == ["market"]


def checked_forecast(answer: object, market: Market) -> dict[str, float]:
    """Without the coins that are not in the panel, or whose number is NaN. Raises `ValueError`."""
    if not isinstance(answer, Mapping):
        raise ValueError(f"forecast a {type(answer).__name__}. Answer a dict of numbers by symbol, or None.")
    panel, numbers = set(market.panel), {}
    for symbol, value in answer.items():
        if symbol not in panel and symbol not in market.symbols and symbol not in market.watched:
            raise ValueError(
                f"forecast the unknown symbol {symbol!r}. `market.panel` has {', '.join(market.panel)}."
            )
        try:
            number = math.nan if value is None else value + 0.0
            is_given = not math.isnan(number)
        except (TypeError, OverflowError):
            raise ValueError(f"forecast {value!r:.60} for {symbol}, which is no number.") from None
        if is_given and symbol in panel:
            numbers[str(symbol)] = max(min(float(number), _LARGEST), -_LARGEST)
    return numbers


_LARGEST = 1e300
"""Only their order counts, and JSON cannot hold infinity."""
