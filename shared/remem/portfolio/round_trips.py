"""A position from flat to flat."""

from dataclasses import dataclass

from remem.contracts.executor import RoundTrip


@dataclass(slots=True)
class Trip:
    """The way of a position so far. Once it has ended, it only tells when any remainder was bought."""

    opened: int = 0
    high: float = 0.0
    low: float = 0.0
    """The highest and the lowest price since then."""
    is_watched: bool = True
    """False if it was opened before highs and lows were recorded."""
    fills: int = 0
    """0 unless it is under way."""
    bought: float = 0.0
    bought_for: float = 0.0
    sold: float = 0.0
    sold_for: float = 0.0
    """Quantities, and what they came to before fees."""
    paid: float = 0.0
    received: float = 0.0
    units: float = 0.0
    """What its fills did to the balances, fees included."""
    is_short: bool = False
    funding: float = 0.0
    """Paid, less received."""

    def see(self, high: float, low: float) -> None:
        if high > self.high:
            self.high = high
        if low < self.low:
            self.low = low

    def add(self, quantity: float, price: float, coins: float, cash: float) -> None:
        """A fill, which moved the balances by `coins` and `cash`."""
        self.fills += 1
        self.units += coins
        if coins > 0:
            self.bought += quantity
            self.bought_for += quantity * price
            self.paid -= cash
        else:
            self.sold += quantity
            self.sold_for += quantity * price
            self.received += cash

    def ended(self, symbol: str, time: int, price: float, reason: str) -> RoundTrip:
        """What it comes to if it ends now. Whatever is not closed is valued at `price`."""
        bought, sold = (self.bought, self.bought_for), (self.sold, self.sold_for)
        (opened, opened_for), (closed, closed_for) = (sold, bought) if self.is_short else (bought, sold)
        sign, stake = (-1, self.sold_for) if self.is_short else (1, self.paid)
        entry, left = opened_for / opened, max(sign * self.units, 0.0)
        profit = self.received + self.units * price - self.paid - self.funding
        extremes = [sign * (each / entry - 1) for each in (self.high, self.low)]
        return RoundTrip(
            symbol=symbol,
            side="short" if self.is_short else "long",
            opened=self.opened,
            closed=time,
            entry_price=_tidy(entry),
            exit_price=_tidy((closed_for + left * price) / (closed + left)),
            net_return=round(profit / stake, 10),
            exit_reason=reason,
            quantity=_tidy(opened),
            profit=round(profit, 8),
            best_return=round(max(0.0, *extremes), 10) if self.is_watched else None,
            worst_return=round(min(0.0, *extremes), 10) if self.is_watched else None,
            fills=self.fills,
            funding=round(self.funding, 8),
        )


def _tidy(number: float) -> float:
    """Without the noise of floating point."""
    return float(f"{number:.12g}")
