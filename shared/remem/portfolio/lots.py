"""The sizes that an exchange allows an order to have."""

import math
from decimal import Decimal
from typing import Any, TypeVar

from remem.contracts.feed import Instrument
from remem.market.candles import Floats
from remem.money import ZERO

Amount = TypeVar("Amount", float, Floats)

SMALLEST = Decimal("1e-8")
"""The finest amount in the books: of a fee, and of a lot or a tick where the exchange sets none."""
_FORGIVE_ROUNDING = 1 + 1e-12


class Lots:
    """One instrument's rules, in the forms that the arithmetic of every order needs."""

    def __init__(self, instrument: Instrument) -> None:
        self.instrument, self.tick = instrument, instrument.tick
        self.base, self.quote = instrument.base, instrument.quote
        self._step = instrument.step or SMALLEST
        self._min_quantity, self._min_notional = (
            max(instrument.min_quantity, self._step),
            instrument.min_notional,
        )
        self._max_quantity, self._max_notional = instrument.max_quantity, instrument.max_notional
        self._units_a_lot, self._min_value = float(self._step), float(self._min_notional)
        self._min_lots = math.ceil(self._min_quantity / self._step)

    def worth(self, value: float, price: float) -> Decimal:
        """The whole lots that are worth this much."""
        return self._step * int(value / price / self._units_a_lot * _FORGIVE_ROUNDING)

    def can_order(self, value: Amount, price: Amount) -> Any:
        """Whether an order of this value reaches one lot and the exchange's minimum."""
        return (value >= self._min_value) & (value >= self._units_a_lot * price)

    def least_price_to_sell(self, units: float) -> float:
        lots = int(units / self._units_a_lot * _FORGIVE_ROUNDING)
        return self._min_value / (lots * self._units_a_lot) if lots >= self._min_lots else math.inf

    def fits_one_order(self, quantity: Decimal, price: Decimal) -> bool:
        return not (0 < self._max_quantity < quantity or 0 < self._max_notional < quantity * price)

    def allowed(self, quantity: Decimal, price: Decimal) -> Decimal:
        """The largest quantity up to this one that passes the lot and notional rules, or zero."""
        if self._max_quantity:
            quantity = min(quantity, self._max_quantity)
        if self._max_notional and quantity * price > self._max_notional:
            quantity = self._max_notional / price
        quantity = quantity // self._step * self._step
        return quantity if quantity >= self._min_quantity and quantity * price >= self._min_notional else ZERO
