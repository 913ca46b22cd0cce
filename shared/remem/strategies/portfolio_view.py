"""What a strategy is shown of its own portfolio."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from remem.portfolio.account import Account
from remem.portfolio.skipping import QuietBars
from remem.portfolio.state import Holding
from remem.portfolio.targets import Target


class Portfolio(NamedTuple):
    """After this bar's fills, and valued at its closes."""

    equity: float
    cash: float
    """Equity less the positions' values. On margin, shorts raise it and borrowing makes it negative."""
    weights: dict[str, float]
    """Fractions of equity, for every symbol. A short is negative, and a remainder too small to sell is 0."""
    entry_prices: dict[str, float]
    """The average cost of each open position, fees included."""
    targets: dict[str, float]
    """The weights that the strategy last asked for."""
    entry_times: dict[str, int]
    """When each open position was opened, in milliseconds like `market.time`."""
    orders: dict[str, Target]
    """Its resting orders. Each has the weight that is still to be filled, or else the present one."""
    can_short: bool = False
    max_leverage: float = 1.0
    """The most that the sizes of its weights may add up to."""

    @classmethod
    def of(cls, account: Account, present: Mapping[str, float] | None = None) -> Self:
        """`present` is the account's weights, where they are at hand."""
        return cls._at(account, present or account.state.weights(), account.state.equity)

    @classmethod
    def through(cls, account: Account, quiet: QuietBars) -> Iterator[Self]:
        """As it is after each of those bars. This is most of a backtest, so little is done for each."""
        state, (times, symbols, _, equities, weights) = account.state, quiet
        is_held = weights != 0
        if (
            any(any(each.exits + each.next_exits) or each.order for each in state.holdings.values())
            or (is_held != is_held[:1]).any()
        ):
            for equity, row in zip(equities.tolist(), weights.tolist(), strict=True):
                yield cls._at(account, dict(zip(symbols, row, strict=True)), equity)
        elif len(times):
            first = cls._at(account, dict(zip(symbols, weights[0].tolist(), strict=True)), 0.0)
            _, cash, shown, prices, targets, entered, _, can_short, max_leverage = first
            held = [(symbol, weights[:, symbols.index(symbol)].tolist()) for symbol in prices]
            for row, equity in enumerate(equities.tolist()):
                for symbol, column in held:
                    shown[symbol] = column[row]
                fields: tuple[object, ...] = (
                    equity,
                    cash,
                    shown.copy(),
                    prices.copy(),
                    targets.copy(),
                    entered.copy(),
                    {},
                    can_short,
                    max_leverage,
                )
                yield tuple.__new__(cls, fields)

    @classmethod
    def _at(cls, account: Account, present: Mapping[str, float], equity: float) -> Self:
        state, listed = account.state, account.listing.symbols
        weights, entry_prices, entry_times, orders = {}, {}, {}, {}
        for symbol, weight in sorted(present.items()):
            holding = state.holdings[symbol]
            if weight:
                entry_prices[symbol], entry_times[symbol] = holding.average_cost, holding.trip.opened
            if weight or symbol in listed:
                weights[symbol] = weight
            if (weight or holding.wanted) and (order := _resting(holding, weight)):
                orders[symbol] = order
        targets = dict(state.targets.weights) if state.targets else {}
        allowed = state.is_margin, account.costs.max_leverage
        return cls(equity, float(state.cash), weights, entry_prices, targets, entry_times, orders, *allowed)


def _resting(holding: Holding, present: float) -> Target | None:
    weight, limit = (present, 0.0) if holding.wanted is None else (holding.wanted, holding.limit)
    stop, take_profit, trail = holding.exits_for(weight)
    if stop or take_profit or trail or limit:
        return Target(weight, stop or None, take_profit or None, trail or None, limit or None)
    return None
