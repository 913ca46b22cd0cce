"""A model's own portfolio and record, in its prompt. Prices are given only against the latest close."""

from collections.abc import Iterator, Mapping, Sequence

from remem.contracts.answers import Overruled, PostedTarget
from remem.contracts.executor import Holdings, RecentFill
from remem.contracts.reasoning import ModelAnswer, ModelPosition
from remem.llm.facts import Facts, Variables, length_text, percent
from remem.times import MINUTE

_LIMITS = {
    "max_symbol_exposure": "One asset may be at most {:g}% of equity.",
    "max_total_exposure": "All assets together may be at most {:g}% of equity.",
    "stop_loss": "A position that falls {:g}% below its cost is sold, whatever you say.",
    "daily_loss": "After a loss of {:g}% in one day, nothing is bought until the next.",
    "max_drawdown": "At {:g}% below its peak, everything is sold and trading ends.",
}
_WAITS = {
    "min_hold_minutes": "After a purchase you cannot sell for {}.",
    "cooldown_minutes": "After a sale you cannot buy again for {}.",
}
_OVERRULED = {
    "exposure_limit": "the exposure limit",
    "over_limit": "the exposure limit",
    "stop_loss": "the portfolio's own stop-loss",
    "daily_loss": "the daily loss limit",
    "min_hold": "the minimum hold",
    "cooldown": "the wait after a sale",
    "below_minimum": "the smallest order, or the lack of cash,",
    "exit_passed": "a price that had already passed one of your exits",
    "expired": "an outage, in which your answer expired,",
    "not_trading": "a stop of its trading",
    "paused": "its owner's pause",
    "flatten": "its owner",
    "halt_exit": "the drawdown limit",
}
_FILLED_BY = {"stop": " by a stop", "take_profit": " by your take_profit", "last": " as it stopped trading"}


class AccountFacts:
    def __init__(self, holdings: Holdings, closes: Mapping[str, float], facts: Facts, time: int) -> None:
        self._holdings, self._closes, self._facts, self._time = holdings, closes, facts, time

    def variables(self, turns: Sequence[tuple[int, ModelAnswer]], past_calls: int) -> Variables:
        """`turns` are its earlier ones, oldest first."""
        holdings, last, quote = self._holdings, turns[-1][1] if turns else ModelAnswer(), self._facts.quote
        held = [
            symbol for symbol, weight in holdings.weights.items() if weight or symbol in holdings.unfilled
        ]
        calls = [(time, each) for time, each in turns if each.positions][::-1][:past_calls]
        return {
            "equity": f"{holdings.equity:,.2f}",
            "cash": f"{holdings.cash:,.2f}",
            "cash_weight": f"{holdings.cash / holdings.equity:.3f}",
            "result": percent(holdings.net_return),
            "drawdown": f"{max(holdings.drawdown, 0):.1%}",
            "positions": [*map(self._position, held)],
            "limits": [*_limits(holdings.limits)],
            "fills": [*map(self._fill, reversed(holdings.fills))],
            "overruled": [self._overruled(*each) for each in sorted(holdings.overruled.items())],
            "mistakes": [*map(quote, last.mistakes)],
            "note": quote(last.note),
            "calls": [
                {"age": length_text(self._time - time), "positions": [*map(self._call, answer.positions)]}
                for time, answer in calls
            ],
        }

    def _name(self, symbol: str) -> str:
        return self._facts.names.get(symbol, "another asset")

    def _move_since(self, symbol: str, price: float | None) -> str | None:
        return percent(self._closes[symbol] / price - 1) if price and symbol in self._closes else None

    def _position(self, symbol: str) -> Variables:
        holdings, close = self._holdings, self._closes.get(symbol)
        orders, wanted = holdings.orders.get(symbol) or PostedTarget(weight=0), holdings.unfilled.get(symbol)
        return {
            "name": self._name(symbol),
            "weight": f"{holdings.weights[symbol]:.3f}",
            "wanted": None if wanted is None else f"{wanted:.3f}",
            "result": self._move_since(symbol, holdings.entry_prices.get(symbol)),
            "stop_loss": f"{1 - orders.stop / close:.3f}" if close and orders.stop else None,
            "take_profit": f"{orders.take_profit / close - 1:.3f}" if close and orders.take_profit else None,
        }

    def _fill(self, fill: RecentFill) -> Variables:
        return {
            "age": length_text(self._time - fill.time),
            "verb": "bought" if fill.side == "BUY" else "sold",
            "name": self._name(fill.symbol),
            "value": f"{fill.quantity * fill.price:,.0f}",
            "by": _FILLED_BY.get(fill.priced_by, ""),
            "move_since": self._move_since(fill.symbol, fill.price),
        }

    def _overruled(self, symbol: str, overruled: Overruled) -> str:
        name, limit = self._name(symbol), _OVERRULED.get(overruled.reason, "a limit")
        if overruled.asked is None:
            return f"{name} was sold down to {overruled.allowed:.3f} by {limit}."
        return (
            f"You asked for {overruled.asked:.3f} of {name}, and {limit} left it at {overruled.allowed:.3f}."
        )

    def _call(self, position: ModelPosition) -> Variables:
        return {
            "name": self._name(position.symbol),
            "weight": f"{position.weight:.3f}",
            "move_since": self._move_since(position.symbol, position.price),
        }


def _limits(limits: Mapping[str, float]) -> Iterator[str]:
    yield from (text.format(100 * limits[key]) for key, text in _LIMITS.items() if key in limits)
    yield from (
        text.format(length_text(round(limits[key] * MINUTE))) for key, text in _WAITS.items() if key in limits
    )
