"""Trading rules for candles that come without an exchange's own."""

import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from remem.contracts.feed import Instrument
from remem.errors import UserError
from remem.market.candles import Candles
from remem.money import to_decimal

_DOLLARS = ("USDT", "USDC", "FDUSD", "BUSD", "USD", "EUR")
_QUOTES = (*_DOLLARS, "BTC", "ETH", "BNB")
_BARS_READ = 100
_FINEST_TICK = -10


def infer_instrument(candles: Candles) -> Instrument:
    """Rules like Binance's, from the first bars alone, so that later data cannot change them.

    The tick is the finest digit those prices use. One lot is worth between 0.1 and 1 dollar, or is one coin.
    """
    symbol = candles.symbol
    quote = next((name for name in _QUOTES if symbol.endswith(name) and symbol != name), "USD")
    first = candles[:_BARS_READ]
    prices = np.unique(np.concatenate([first.open, first.high, first.low, first.close]))
    digits = min(int(to_decimal(price).normalize().as_tuple().exponent) for price in prices)
    magnitude = math.ceil(math.log10(first.open[0]))
    # Round prices are no evidence of a coarse tick, so it is never put above 1% of the price.
    tick = Decimal(10) ** max(min(digits, magnitude - 3), min(_FINEST_TICK, magnitude - 3))
    in_dollars = quote in _DOLLARS
    step = Decimal(10) ** min(0, -magnitude - (0 if in_dollars else 4))
    return Instrument(
        symbol=symbol,
        base=symbol.removesuffix(quote).rstrip("-_/") or symbol,
        quote=quote,
        tick=tick,
        step=step,
        min_quantity=step,
        min_notional=Decimal(5) if in_dollars else Decimal("0.0001"),
    )


def require_one_quote(instruments: Iterable[Instrument], way_out: str) -> None:
    if len(quotes := {rules.quote: rules.symbol for rules in instruments}) > 1:
        raise UserError(
            f"One portfolio holds one kind of cash, but {' and '.join(quotes.values())} are priced in "
            f"{' and '.join(quotes)}. {way_out}"
        )
