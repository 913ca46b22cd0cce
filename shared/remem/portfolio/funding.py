"""Pays funding: each settlement once, on the quantity that was held then, however late it becomes known."""

from collections.abc import Iterator
from decimal import Decimal

from remem.market.funding import Funding
from remem.money import to_decimal
from remem.portfolio.lots import SMALLEST
from remem.portfolio.state import Holding, PortfolioState, Transfer


def note_quantity(holding: Holding, moment: int) -> None:
    """Its present quantity owes the settlements after that time."""
    sizes = holding.unfunded
    if sizes and sizes[-1][0] >= moment:
        sizes, moment = sizes[:-1], sizes[-1][0]
    holding.unfunded = _from_the_first_held((*sizes, (moment, holding.quantity)))


def pay_funding(state: PortfolioState, funding: Funding, until: int) -> Iterator[Transfer]:
    """The symbol's settlements up to that time. They must become known in their order."""
    holding = state.holdings[funding.symbol]
    for time, rate, mark in funding.between(holding.unfunded[0][0], until):
        earlier = [quantity for since, quantity in holding.unfunded if since < time]
        if not earlier:
            continue
        quantity = earlier[-1]
        holding.unfunded = _from_the_first_held(((time, quantity), *holding.unfunded[len(earlier) :]))
        if quantity:
            price, exact_rate = to_decimal(mark or holding.price), to_decimal(rate)
            owed = funding_owed(quantity, price, exact_rate)
            state.cash -= owed
            state.funding += owed
            state.costs += owed
            trip = holding.trip
            if is_in_trip := bool(trip.fills) and time > trip.opened and trip.is_short == (quantity < 0):
                trip.funding += float(owed)
            yield Transfer(
                "funding", time, -owed, funding.symbol, quantity, price, exact_rate, not is_in_trip
            )


def funding_owed(quantity: Decimal, mark: Decimal, rate: Decimal) -> Decimal:
    return (quantity * mark * rate).quantize(SMALLEST)


def _from_the_first_held(sizes: tuple[tuple[int, Decimal], ...]) -> tuple[tuple[int, Decimal], ...]:
    return sizes[1:] if sizes and not sizes[0][1] else sizes
