"""Trading rules for candles that come without an exchange's own."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

import numpy as np

from remem.contracts.feed import Instrument
from remem.errors import UserError
from remem.market.candles import Candles, Floats, Ints
from remem.symbols import DOLLAR_SIZED, split_symbol

_BARS_READ = 100
_FINEST_TICK = -10
_POWERS_OF_TEN = 10.0 ** np.arange(_FINEST_TICK, 309)


class InstrumentHistory:
    """Rules like Binance's, which follow the price. Each bar trades by the hundred bars before it.

    The tick is the finest digit those prices use. One lot is worth between 0.1 and 1 dollar, or is one coin.
    """

    def __init__(self, candles: Candles) -> None:
        self._symbol = candles.symbol
        magnitudes = np.ceil(np.log10(candles.close)).astype(np.int64)
        # Round prices are no evidence of a coarse tick, so it is never put above 1% of the price.
        coarsest_tick = magnitudes - 3
        prices = (candles.open, candles.high, candles.low, candles.close)
        digits = coarsest_tick
        for column in prices:  # each starts from the finest digit so far, which is seldom bettered
            digits = _last_digits(column, digits)
        self._ticks, self._lots = _least_before(digits), _least_before(-magnitudes)
        changed = (np.diff(self._ticks) != 0) | (np.diff(self._lots) != 0)
        self._rows = np.append(0, np.flatnonzero(changed) + 1)
        self.changes: Ints = candles.open_time[self._rows]
        """The open times of the first bar, and of each that trades by other rules than the one before."""

    @cached_property
    def tick_sizes(self) -> Floats:
        """One for each bar."""
        return np.asarray(10.0**self._ticks)

    def at(self, open_time: int) -> Instrument:
        """The rules under which the bar that opens then is filled and decided."""
        row = self._rows[max(int(self.changes.searchsorted(open_time, "right")) - 1, 0)]
        base, quote = split_symbol(self._symbol)
        in_dollars = quote in DOLLAR_SIZED
        step = Decimal(10) ** min(0, int(self._lots[row]) - (0 if in_dollars else 4))
        return Instrument(
            symbol=self._symbol,
            base=base,
            quote=quote,
            tick=Decimal(10) ** int(self._ticks[row]),
            step=step,
            min_quantity=step,
            min_notional=Decimal(5) if in_dollars else Decimal("0.0001"),
        )


def _last_digits(prices: Floats, coarsest: Ints) -> Ints:
    """The power of ten of each price's last digit, and at most `coarsest`."""
    exponents = coarsest.copy()
    unsettled = np.flatnonzero(exponents > _FINEST_TICK)
    while len(unsettled):
        units = prices[unsettled] / _POWERS_OF_TEN[exponents[unsettled] - _FINEST_TICK]
        unsettled = unsettled[np.abs(units - np.rint(units)) > units * 1e-15]
        exponents[unsettled] -= 1
        unsettled = unsettled[exponents[unsettled] > _FINEST_TICK]
    return exponents


def _least_before(values: Ints) -> Ints:
    """For each bar, the least value among the bars just before it. The first bar has only its own."""
    least, span = np.append(values[:1], values[:-1]), 1
    while span < _BARS_READ:
        shift = min(span, _BARS_READ - span)
        least[shift:] = np.minimum(least[shift:], least[:-shift])
        span += shift
    return least


def require_one_quote(instruments: Iterable[Instrument], way_out: str) -> None:
    if len(quotes := {rules.quote: rules.symbol for rules in instruments}) > 1:
        raise UserError(
            f"One portfolio holds one kind of cash, but {' and '.join(quotes.values())} are priced in "
            f"{' and '.join(quotes)}. {way_out}"
        )
