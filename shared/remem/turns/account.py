"""A model's own portfolio and record, in its prompt. Prices are given only against the latest close."""

from collections.abc import Iterator, Mapping, Sequence

from remem.contracts.answers import Overruled, PostedTarget
from remem.contracts.executor import Holdings, MarginStatus, RecentFill
from remem.contracts.reasoning import ModelAnswer, ModelPosition
from remem.llm.facts import Facts, Variables, length_text, percent
from remem.portfolio.effects import effect_in_words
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
    "manual_exit": "its owner",
    "halt_exit": "the drawdown limit",
}
_ON_MARGIN = {
    "max_symbol_exposure": "One asset may be at most {:g}% of equity, long or short.",
    "max_total_exposure": "The sizes of all positions may add up to at most {:g}% of equity.",
    "stop_loss": "A position whose price goes {:g}% against its entry is closed, whatever you say.",
    "daily_loss": "After a loss of {:g}% in one day, nothing is opened or added to until the next.",
    "max_drawdown": "At {:g}% below its peak, everything is closed and trading ends.",
    "min_hold_minutes": "After opening or adding to a position you cannot reduce or flip it for {}.",
    "cooldown_minutes": "After reducing a position you cannot open or add to one in that asset for {}.",
}
"""In place of the same keys of `_LIMITS` and `_WAITS`."""
_OVERRULED_ON_MARGIN = _OVERRULED | {
    "cooldown": "the wait after reducing",
    "below_minimum": "the smallest order, or the lack of free margin,",
}
_CLOSED_BECAUSE = {
    "liquidation": "{} was liquidated, as your equity fell to the maintenance margin.",
    "close_only": "{} was closed and not flipped, as the other side could not be opened then.",
}
_FILLED_BY = {
    "stop": " by a stop",
    "take_profit": " by your take_profit",
    "last": " as it stopped trading",
    "liquidation": " in a liquidation",
}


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
            **(self._margin(holdings.margin) if holdings.margin else self._cash()),
            "result": percent(holdings.net_return),
            "drawdown": f"{max(holdings.drawdown, 0):.1%}",
            "positions": [*map(self._position, held)],
            "limits": [*_limits(holdings.limits, _ON_MARGIN if holdings.margin else {})],
            "fills": [*map(self._fill, reversed(holdings.fills))],
            "overruled": [self._overruled(*each) for each in sorted(holdings.overruled.items())],
            "mistakes": [*map(quote, last.mistakes)],
            "note": quote(last.note),
            "calls": [
                {"age": length_text(self._time - time), "positions": [*map(self._call, answer.positions)]}
                for time, answer in calls
            ],
        }

    def _cash(self) -> Variables:
        cash, equity = self._holdings.cash, self._holdings.equity
        return {"margin": None, "cash": f"{cash:,.2f}", "cash_weight": f"{cash / equity:.3f}"}

    def _margin(self, margin: MarginStatus) -> Variables:
        rates, distance = self._holdings.funding_rates, margin.liquidation_distance
        return {
            "margin": {
                "free": f"{margin.free:,.2f}",
                "leverage": f"{margin.leverage:.3f}",
                "max_leverage": f"{margin.max_leverage:g}",
                "distance": None if distance is None else f"{distance:.1%}",
                "liquidations": margin.liquidations,
                "funding": f"{self._holdings.funding:z,.2f}",
                "rates": {self._name(each): f"{rates[each]:+z.4%}" for each in self._closes if each in rates},
            }
        }

    def _name(self, symbol: str) -> str:
        return self._facts.names.get(symbol, "another asset")

    def _move_since(self, symbol: str, price: float | None, sign: float = 1) -> str | None:
        return (
            percent(sign * (self._closes[symbol] / price - 1)) if price and symbol in self._closes else None
        )

    def _position(self, symbol: str) -> Variables:
        """While a flip waits, the exits are those of the side that it will open."""
        holdings, close = self._holdings, self._closes.get(symbol)
        orders, wanted = holdings.orders.get(symbol) or PostedTarget(weight=0), holdings.unfilled.get(symbol)
        weight = holdings.weights[symbol]

        def distance(level: float | None, way: int) -> str | None:
            sign = way * _sign(orders.weight or weight)
            return f"{sign * level / close - sign:.3f}" if close and level else None

        return {
            "name": self._name(symbol),
            "weight": f"{weight:.3f}",
            "wanted": None if wanted is None else f"{wanted:.3f}",
            "result": self._move_since(symbol, holdings.entry_prices.get(symbol), _sign(weight)),
            "stop_loss": distance(orders.stop, -1),
            "take_profit": distance(orders.take_profit, 1),
        }

    def _fill(self, fill: RecentFill) -> Variables:
        return {
            "age": length_text(self._time - fill.time),
            "verb": "bought" if fill.side == "BUY" else "sold",
            "name": self._name(fill.symbol),
            "value": f"{fill.quantity * fill.price:,.0f}",
            "by": _FILLED_BY.get(fill.priced_by, ""),
            "effect": effect_in_words(fill.side, fill.effect)
            if self._holdings.margin and fill.effect
            else None,
            "move_since": self._move_since(fill.symbol, fill.price),
        }

    def _overruled(self, symbol: str, overruled: Overruled) -> str:
        name, on_margin = self._name(symbol), bool(self._holdings.margin)
        if overruled.reason in _CLOSED_BECAUSE:
            return _CLOSED_BECAUSE[overruled.reason].format(name)
        limit = (_OVERRULED_ON_MARGIN if on_margin else _OVERRULED).get(overruled.reason, "a limit")
        if overruled.asked is None:
            return f"{name} was {'cut' if on_margin else 'sold down'} to {overruled.allowed:.3f} by {limit}."
        return (
            f"You asked for {overruled.asked:.3f} of {name}, and {limit} left it at {overruled.allowed:.3f}."
        )

    def _call(self, position: ModelPosition) -> Variables:
        """On margin a fall can be a gain, so the prompt says which it was."""
        gain = position.weight * (self._closes.get(position.symbol, position.price) - position.price)
        outcome = "in your favour" if gain > 0 else "against you"
        return {
            "name": self._name(position.symbol),
            "weight": f"{position.weight:.3f}",
            "move_since": self._move_since(position.symbol, position.price),
            "outcome": outcome if gain and self._holdings.margin else None,
        }


def _sign(weight: float) -> int:
    return -1 if weight < 0 else 1


def _limits(limits: Mapping[str, float], reworded: Mapping[str, str]) -> Iterator[str]:
    for key, text in (_LIMITS | _WAITS).items():
        if key in limits:
            amount = length_text(round(limits[key] * MINUTE)) if key in _WAITS else 100 * limits[key]
            yield reworded.get(key, text).format(amount)
