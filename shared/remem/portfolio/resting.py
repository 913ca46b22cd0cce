"""Orders that wait for a price, and the rule by which a bar fills them."""

import math
from typing import NamedTuple

from remem.contracts.executor import OrderKind, Side
from remem.portfolio.risk import stop_price
from remem.portfolio.state import Holding
from remem.portfolio.steps import Priced
from remem.settings.trading import RiskSettings

STOPS = ("stop_loss", "stop", "trail")
_NOISE = 1e-4
"""Of floating point, in ticks."""


class RestingOrder(NamedTuple):
    kind: OrderKind
    side: Side
    price: float


def match(order: RestingOrder, bar: Priced, tick: float) -> float | None:
    """The price at which the bar fills the order, before costs, or None if it does not.

    A stop is set off by a touch. The others queue behind earlier orders, so a bar must trade through them.
    One between two ticks queues at the farther, or it could earn the spread on every bar. `tick` may be 0.
    """
    sign = 1 if waits_below(order) else -1
    level, extreme = sign * order.price, bar.low if sign > 0 else -bar.high
    if order.kind in STOPS:
        is_filled = extreme <= level
    else:
        is_filled = extreme < ((math.floor(level / tick + _NOISE) - _NOISE) * tick if tick else level)
    return sign * min(level, sign * bar.open) if is_filled else None


def waits_below(order: RestingOrder) -> bool:
    """Whether it takes a fall to fill it."""
    return (order.kind in STOPS) == (order.side == "SELL")


def first_filled(
    orders: list[RestingOrder], bar: Priced, tick: float, sign: int
) -> tuple[RestingOrder, float] | None:
    """A bar does not tell whether its high or its low came first, so it is taken to go against the position
    first: down for a long, whose `sign` is 1. Of orders that fill at one price, the one listed first does.
    """
    filled = [(order, price) for order in orders if (price := match(order, bar, tick)) is not None]
    if not filled:
        return None
    return min(filled, key=lambda each: (sign * each[1] > sign * bar.open, abs(each[1] - bar.open)))


def exits_of(holding: Holding, limits: RiskSettings) -> list[RestingOrder]:
    """The orders that would close the whole position, at their prices for the next bar."""
    stop, take_profit, trail = holding.exits
    if not (limits.stop_loss or stop or trail or take_profit):
        return []
    side, trip = holding.closing_side, holding.trip
    orders = [RestingOrder("stop_loss", side, stop_price(holding, limits))] if limits.stop_loss else []
    if stop:
        orders.append(RestingOrder("stop", side, stop))
    if trail:
        level = trip.high * (1 - trail) if side == "SELL" else trip.low * (1 + trail)
        orders.append(RestingOrder("trail", side, level))
    if take_profit:
        orders.append(RestingOrder("take_profit", side, take_profit))
    return orders


def resting_orders(holding: Holding, limits: RiskSettings, price: float) -> list[RestingOrder]:
    """All that a bar could fill which opens at `price`. A remainder too small to sell has no exits."""
    orders = exits_of(holding, limits) if price >= holding.dust_below else []
    if (order := holding.order) and order.limit:
        orders.append(RestingOrder("limit", order.side, order.limit))
    return orders
