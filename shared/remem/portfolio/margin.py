"""Cross margin: what positions require of an account, and how far it is from liquidation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from remem.contracts.executor import MarginStatus
from remem.money import rounded
from remem.portfolio.state import PortfolioState
from remem.settings.trading import BrokerSettings
from remem.symbols import split_symbol

_MAINTENANCE_RATES = dict.fromkeys(("BTC", "ETH"), 0.004) | dict.fromkeys(
    ("SOL", "BNB", "XRP", "DOGE"), 0.0065
)
_USUAL_MAINTENANCE_RATE = 0.025
"""Binance shows its tiers only to the holder of a key. Most coins' first is from 1% to 5%."""


@lru_cache(maxsize=1024)
def _first_tier(symbol: str) -> float:
    return _MAINTENANCE_RATES.get(split_symbol(symbol)[0], _USUAL_MAINTENANCE_RATE)


@dataclass(frozen=True)
class CrossMargin:
    """Rates are fractions of a position's value. Positions are valued at their last closes."""

    state: PortfolioState
    settings: BrokerSettings

    def maintenance_rate(self, symbol: str) -> float:
        return self.settings.maintenance_margin or _first_tier(symbol)

    def initial_rate(self, symbol: str) -> float:
        """As on Binance, a coin's highest leverage leaves twice its maintenance margin."""
        return max(1 / self.settings.max_leverage, 2 * self.maintenance_rate(symbol))

    @property
    def maintenance(self) -> float:
        return sum(self.maintenance_rate(symbol) * abs(value) for symbol, value in self._values().items())

    @property
    def free(self) -> float:
        """The equity that no position uses as its initial margin."""
        return max(self.surplus, 0.0)

    @property
    def surplus(self) -> float:
        """The same, and below zero where prices have carried the positions past their leverage."""
        values = self._values()
        used = sum(self.initial_rate(symbol) * abs(value) for symbol, value in values.items())
        return float(self.state.cash) + sum(values.values()) - used

    def cushion(self, prices: Mapping[str, float] = {}) -> float:
        """Equity less the maintenance margin, with some symbols at other prices. At 0 it is liquidated."""
        cushion = float(self.state.cash)
        for symbol, holding in self.state.holdings.items():
            if holding.units:
                cushion += self.backing(symbol, holding.units) * prices.get(symbol, holding.price)
        return cushion

    def backing(self, symbol: str, units: float) -> float:
        """What the cushion gains as the symbol's price rises by 1."""
        return units - self.maintenance_rate(symbol) * abs(units)

    def liquidation_price(self, symbol: str) -> float | None:
        """If no other price moves. None where even a fall to nothing would leave enough."""
        holding = self.state.holdings[symbol]
        price = holding.price - self.cushion() / self.backing(symbol, holding.units)
        return price if price > 0 else None

    @property
    def distance(self) -> float | None:
        """By what fraction every price must go against its position at once. None if none could."""
        held = [(symbol, each) for symbol, each in self.state.holdings.items() if each.units]
        at_stake = sum(abs(self.backing(symbol, each.units)) * each.price for symbol, each in held)
        is_safe = self.state.cash >= 0 and not self.state.is_short
        return None if is_safe or not held else self.cushion() / at_stake

    def status(self) -> MarginStatus:
        return MarginStatus(
            leverage=round(self.state.weight_of(self.state.gross), 6),
            max_leverage=self.settings.max_leverage,
            free=rounded(self.free),
            maintenance=rounded(self.maintenance),
            liquidation_distance=self.distance,
            liquidations=self.state.liquidations,
        )

    def _values(self) -> dict[str, float]:
        return {symbol: each.value for symbol, each in self.state.holdings.items() if each.units}
