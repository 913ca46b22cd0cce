"""Follows each position from flat to flat. A flip's fill is shared between the two round trips."""

from remem.money import ZERO
from remem.portfolio.broker import Broker
from remem.portfolio.round_trips import Trip
from remem.portfolio.state import NO_EXITS, Execution, Holding
from remem.portfolio.steps import Step


def follow_trip(step: Step, holding: Holding, fill: Execution, reason: str, broker: Broker) -> None:
    """The holding has been moved by the fill. `reason` is that of its order."""
    coins, _ = fill.changes
    before = holding.quantity - coins
    closing = min(float(-before / coins), 1.0) if before * coins < ZERO else 0.0
    if closing:
        _reduce(step, holding, fill, closing, reason)
    if closing < 1:
        _open(step, holding, fill, 1 - closing, broker.dust_below(fill.symbol, float(before)))


def _reduce(step: Step, holding: Holding, fill: Execution, part: float, reason: str) -> None:
    trip, price = holding.trip, float(fill.reference_price)
    if trip.fills:
        _add(trip, fill, part)
    if part < 1 or price < holding.dust_below:
        if trip.fills:
            step.round_trips.append(trip.ended(fill.symbol, fill.time, float(fill.price), reason))
        holding.trip = Trip(trip.opened, price, price)
        if part < 1 or (holding.wanted and (holding.wanted < 0) != trip.is_short):
            holding.exits = holding.next_exits
        elif not holding.wanted:
            holding.exits = NO_EXITS
        holding.next_exits = NO_EXITS


def _open(step: Step, holding: Holding, fill: Execution, part: float, was_dust_below: float) -> None:
    trip, price = holding.trip, float(fill.reference_price)
    if trip.fills and price < was_dust_below <= trip.high:
        step.round_trips.append(trip.ended(fill.symbol, fill.time, price, "too_small"))
        trip.fills = 0
    if not trip.fills:
        holding.trip = Trip(fill.time, price, price, is_short=fill.side == "SELL")
    _add(holding.trip, fill, part)


def _add(trip: Trip, fill: Execution, part: float) -> None:
    coins, cash = fill.changes
    trip.add(part * float(fill.quantity), float(fill.price), part * float(coins), part * float(cash))
    trip.see(price := float(fill.reference_price), price)
