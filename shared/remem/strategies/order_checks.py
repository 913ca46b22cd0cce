"""Refuses resting orders that no exchange would take, or that would fill the moment they were placed."""

import math

from remem.portfolio.targets import Target

_MEANINGS = {
    "stop": "a price, such as 0.95 * price for a stop 5% below",
    "take_profit": "a price, such as 1.1 * price for a gain of 10%",
    "limit": "a price, such as 0.99 * price to buy 1% lower",
    "trail": "a fraction between 0 and 1, such as 0.08 for 8% below the highest price",
}
ORDER_FIELDS = tuple(_MEANINGS)
_FOR_A_LONG = "below", "lower", "higher", "sell"
_FOR_A_SHORT = "above", "higher", "lower", "close the short"
_SURELY_A_FRACTION = 0.02
"""A level under 1 that is also under this part of the price was not meant as a price."""


def checked_level(symbol: str, name: str, given: object, number: float) -> float:
    """`number` is what was `given` for that field of a `Target`, or NaN if that is no number."""
    if isinstance(given, bool) or not 0 < number < (1 if name == "trail" else math.inf):
        shown = repr(given) if isinstance(given, str | bool) else given
        raise ValueError(f"answered {name}={shown} for {symbol}. It is {_MEANINGS[name]}, or None.")
    return float(f"{number:.10g}")  # the books carry every digit of a price


def require_possible(symbol: str, target: Target, price: float, held: float, before: Target | None) -> None:
    """An exit is judged against the price that the position has or will start from. `held` is its weight.

    One that rests already may be asked for again, since the bar of a limit entry can pass it unfilled.
    """
    for name in ("stop", "take_profit", "limit"):
        if (level := getattr(target, name)) and level < min(1, price * _SURELY_A_FRACTION):
            raise ValueError(
                f"answered {name}={level:.10g} for {symbol}, whose price is {price:.10g}. That looks like a "
                f"fraction, but it is {_MEANINGS[name]}."
            )
    sign = math.copysign(1, target.weight or held)
    if before and before.weight * sign < 0:
        before = None
    worse, lower, higher, close = _FOR_A_LONG if sign > 0 else _FOR_A_SHORT
    start, what = price, "the price"
    if target.limit and sign * target.limit < sign * price and sign * held <= 0:
        start, what = target.limit, "the limit"
    if target.stop and sign * target.stop >= sign * start and not (before and before.stop == target.stop):
        raise ValueError(
            f"answered a stop of {target.stop:.10g} for {symbol}, which is not {worse} {what} of "
            f"{start:.10g}. Put it {lower}, or leave the symbol out to {close} now."
        )
    is_new = not (before and before.take_profit == target.take_profit)
    if target.take_profit and sign * target.take_profit < sign * start and is_new:
        raise ValueError(
            f"answered a take_profit of {target.take_profit:.10g} for {symbol}, which is {worse} {what} of "
            f"{start:.10g}. Give a {higher} price, or leave the symbol out to {close} now."
        )
