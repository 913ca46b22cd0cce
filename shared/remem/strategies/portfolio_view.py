"""What a strategy is shown of its own portfolio."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from remem.portfolio.account import Account


class Portfolio(NamedTuple):
    """After this bar's fills, and valued at its closes."""

    equity: float
    cash: float
    weights: dict[str, float]
    """Fractions of equity, for every symbol of the market. A remainder too small to sell is 0."""
    entry_prices: dict[str, float]
    """The average cost of each open position, fees included."""
    targets: dict[str, float]
    """What the strategy last asked for."""

    @classmethod
    def of(cls, account: Account, present: Mapping[str, float] | None = None) -> Self:
        """`present` is the account's weights, where they are at hand."""
        state, listed, weights, entry_prices = account.state, account.listing.symbols, {}, {}
        for symbol, weight in sorted((present or state.weights()).items()):
            if weight:
                weights[symbol], entry_prices[symbol] = weight, state.holdings[symbol].average_cost
            elif symbol in listed:
                weights[symbol] = 0.0
        targets = dict(state.targets.weights) if state.targets else {}
        return cls(state.equity, float(state.cash), weights, entry_prices, targets)
