"""Asks a strategy for its targets, and checks what it answers."""

import math
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Number
from pathlib import Path

from remem.errors import UserError
from remem.portfolio.caps import gross_of
from remem.portfolio.targets import Allocation, Target
from remem.settings.feed import ONLY_ON_FUTURES
from remem.settings.passwords import HIDDEN
from remem.strategies.forecasting import PanelMarket, checked_forecast
from remem.strategies.order_checks import ORDER_FIELDS, checked_level, require_possible
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.views import Market
from remem.times import iso

_ZERO, _OVER_ONE = 1e-9, 1e-4
"""An optimiser's round-off is forgiven: so far from zero in a weight, and over the limit in their sum."""
_LONGEST_REASON, _LONGEST_NAME, _MOST_NUMBERS = 500, 60, 50


@dataclass(slots=True)
class Targets:
    """Fractions of equity or `Target`s by symbol, with what the decision page should say of them."""

    weights: Mapping[str, float | Target]
    reason: str = ""
    numbers: Mapping[str, float] = field(default_factory=dict)


class StrategyError(UserError):
    """A strategy failed. Its cause, where it has one, is the exception that the strategy raised."""


class Asker:
    def __init__(
        self,
        targets: Callable[[Market, Portfolio], object],
        forecast: Callable[[Market], object] | None,
        name: str,
        secrets: list[str],
    ) -> None:
        """No message shows any of the `secrets`."""
        self._targets, self._forecast, self._name, self._secrets = targets, forecast, name, secrets
        self._last: tuple[object, object, Allocation | None] = None, None, None
        """Many give one answer bar after bar. These are the symbols listed, that answer, and it checked."""

    def ask(self, market: Market, portfolio: Portfolio) -> Allocation | None:
        try:
            answer = self._targets(market, portfolio)
        except (Exception, SystemExit) as error:
            raise self._failure(market, describe_failure(error)) from error
        if answer is None:
            return None
        listed, last, checked = self._last
        try:
            if type(answer) is dict and market._listed is listed and answer == last:
                return checked
            checked = checked_answer(answer, market, portfolio)
        except ValueError as error:
            raise self._failure(market, str(error)) from None
        if (
            type(answer) is dict
            and all(type(value) in (float, int) for value in answer.values())
            and gross_of(checked.weights) <= portfolio.max_leverage
        ):
            self._last = market._listed, answer.copy(), checked
        return checked

    @property
    def forecasts(self) -> bool:
        return self._forecast is not None

    def ask_forecast(self, market: PanelMarket) -> dict[str, float]:
        """Empty if it has nothing to say of this round."""
        try:
            answer = self._forecast(market) if self._forecast else None
        except (Exception, SystemExit) as error:
            raise self._failure(market, describe_failure(error)) from error
        try:
            return {} if answer is None else checked_forecast(answer, market)
        except ValueError as error:
            raise self._failure(market, str(error)) from None

    def _failure(self, market: Market, what: str) -> StrategyError:
        for secret in self._secrets:
            what = what.replace(secret, HIDDEN)
        return StrategyError(f"{self._name}, at {iso(market.time)}, {what}")


def describe_failure(error: BaseException) -> str:
    """What was raised, and the last line of the user's own file that led there."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return f"failed{place}: {_storable(' '.join(text.split()), _LONGEST_REASON).rstrip('.:')}."


def checked_answer(answer: object, market: Market, portfolio: Portfolio) -> Allocation:
    """Raises `ValueError`, with a sentence that lacks its subject."""
    given = answer.weights if isinstance(answer, Targets) else answer
    if not isinstance(given, (dict, Mapping)):
        raise ValueError(f"answered a {type(given).__name__}. Answer a dict of weights by symbol, or None.")
    checked = Allocation(_weights(given, market, portfolio), "", {}, {})
    for symbol, value in given.items():
        if isinstance(value, Target) and symbol in market._listed:
            weight = checked.weights.get(symbol, 0.0)
            if order := _orders(symbol, value, weight, market, portfolio):
                checked.orders[str(symbol)] = order
    if isinstance(answer, Targets):
        checked.reason, checked.numbers = _storable(answer.reason, _LONGEST_REASON), _numbers(answer.numbers)
    return checked


def _orders(symbol: str, given: Target, weight: float, market: Market, portfolio: Portfolio) -> Target | None:
    """None if it has none, or if no position is held or wanted for them to apply to."""
    held = portfolio.weights.get(symbol, 0.0)
    values = {name: value for name in ORDER_FIELDS if (value := getattr(given, name)) is not None}
    if not (values and (weight or (held and "limit" in values))):
        return None
    levels = {name: checked_level(symbol, name, value, _number(value)) for name, value in values.items()}
    target, price = Target(weight, **levels), market.bars(symbol).close.item(-1)
    require_possible(symbol, target, price, held, portfolio.orders.get(symbol))
    return target


def _weights(given: Mapping[str, object], market: Market, portfolio: Portfolio) -> dict[str, float]:
    """Without zeros, and without symbols that the portfolio still shows though they have left the market."""
    weights = {}
    for symbol, value in given.items():
        if symbol in market._listed:
            if weight := _weight(symbol, value, portfolio):
                weights[str(symbol)] = weight
        elif symbol in portfolio.weights or symbol in portfolio.targets:
            continue
        elif symbol in market.watched:
            if _weight(symbol, value, portfolio):
                raise ValueError(
                    f"answered a weight for {symbol}, which is watched and never traded. "
                    "To trade it, take it out of market.watch."
                )
        else:
            raise ValueError(
                f"answered a weight for the unknown symbol {symbol!r}. "
                f"The traded symbols are {', '.join(sorted(market._listed))}."
            )
    return _within_leverage(weights, portfolio)


def _within_leverage(weights: dict[str, float], portfolio: Portfolio) -> dict[str, float]:
    if (total := gross_of(weights)) <= (most := portfolio.max_leverage):
        return weights
    if total <= most * (1 + _OVER_ONE):
        return {symbol: weight * most / total for symbol, weight in weights.items()}
    standing = {**portfolio.weights, **{symbol: order.weight for symbol, order in portfolio.orders.items()}}
    if total <= gross_of(standing) + _ZERO:
        return weights  # prices have carried the positions past the limit, and it raises them no further
    spare = ": positions grow, so size a new one by what the others leave" if portfolio.entry_prices else ""
    if portfolio.can_short:
        raise ValueError(
            f"answered weights whose sizes, long and short, add up to {total:.6g}. They are fractions of "
            f"equity, so raise broker.max_leverage, or keep that sum to {most:g}{spare}."
        )
    raise ValueError(
        f"answered weights that add up to {total:.6g}. They are fractions of equity, "
        f"so keep the sum to 1{spare}. {ONLY_ON_FUTURES}"
    )


def _weight(symbol: str, value: object, portfolio: Portfolio) -> float:
    if isinstance(value, Target):
        value = value.weight
    weight = value if type(value) is float else _number(value)
    if weight > _ZERO or (weight < -_ZERO and portfolio.can_short):
        return weight
    if math.isnan(weight):
        shown, most = "NaN" if isinstance(value, Number) else repr(value), portfolio.max_leverage
        least = -most if portfolio.can_short else 0
        raise ValueError(f"answered {shown} for {symbol}. A weight is a number from {least:g} to {most:g}.")
    if weight < -_ZERO:
        raise ValueError(
            f"answered {weight:g} for {symbol}. A weight is from 0 to 1: nothing is sold short on spot. "
            f"{ONLY_ON_FUTURES}"
        )
    return 0.0


def _numbers(numbers: object) -> dict[str, float]:
    """Those that are not finite are left out: they only explain, and JSON cannot hold them."""
    if not isinstance(numbers, Mapping) or len(numbers) > _MOST_NUMBERS:
        raise ValueError(f"attached `numbers` that are not a dict of at most {_MOST_NUMBERS} named numbers.")
    named = {_storable(name, _LONGEST_NAME): _number(value) for name, value in numbers.items()}
    return {name: value for name, value in named.items() if math.isfinite(value)}


def _number(value: object) -> float:
    """NaN for what is no number."""
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _storable(text: object, longest: int) -> str:
    """JSON cannot hold half of a surrogate pair, and all portfolios' answers are stored together."""
    return str(text)[:longest].encode(errors="replace").decode()
