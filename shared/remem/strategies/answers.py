"""Asks a strategy for its targets, and checks what it answers."""

import copy
import math
import traceback
from collections.abc import Mapping
from numbers import Number
from pathlib import Path

from remem.errors import UserError
from remem.portfolio.state import Targets
from remem.strategies.base import Strategy
from remem.strategies.views import Market, Portfolio
from remem.times import iso

_ROUNDING = 1e-6
_LONGEST_REASON, _LONGEST_NAME, _MOST_NUMBERS = 500, 60, 50


class StrategyError(UserError):
    """A strategy failed. Its cause, where it has one, is the exception that the strategy raised."""


def ask(strategy: Strategy, market: Market, portfolio: Portfolio) -> Targets | None:
    """Each call gets a copy of the strategy, so that a restart cannot change what it knows."""
    name, symbols = f"{type(strategy).__name__}, at {iso(market.time)},", list(market.symbols)
    left = {*portfolio.weights, *portfolio.targets}.difference(symbols)
    try:
        answer = copy.copy(strategy).targets(market, portfolio)
    except (Exception, SystemExit) as error:
        raise StrategyError(f"{name} {describe_failure(error)}") from error
    try:
        return _checked(answer, symbols, left)
    except ValueError as error:
        raise StrategyError(f"{name} {error}") from None


def describe_failure(error: BaseException) -> str:
    """What was raised, and the last line of the user's own file that led there."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return f"failed{place}: {_storable(' '.join(text.split()), _LONGEST_REASON).rstrip('.:')}."


def _checked(answer: object, symbols: list[str], left: set[str]) -> Targets | None:
    """`left` have left the market, though the portfolio still shows them. Their weights are dropped."""
    if answer is None:
        return None
    targets = answer if isinstance(answer, Targets) else Targets(answer)  # type: ignore[arg-type]
    if not isinstance(targets.weights, Mapping):
        raise ValueError(
            f"answered a {type(targets.weights).__name__}. Answer a dict of weights by symbol, or None."
        )
    listed = {symbol: value for symbol, value in targets.weights.items() if symbol not in left}
    weights = {symbol: _weight(symbol, value, symbols) for symbol, value in listed.items()}
    if (total := sum(weights.values())) > 1 + _ROUNDING:
        raise ValueError(
            f"answered weights that add up to {total:.6g}. They are fractions of equity, "
            "so keep the sum to 1."
        )
    held = {str(symbol): weight for symbol, weight in weights.items() if weight}
    return Targets(held, _storable(targets.reason, _LONGEST_REASON), _numbers(targets.numbers))


def _weight(symbol: object, value: object, symbols: list[str]) -> float:
    if symbol not in symbols:
        raise ValueError(
            f"answered a weight for the unknown symbol {symbol!r}. `market.symbols` has {', '.join(symbols)}."
        )
    weight = _number(value)
    if math.isnan(weight):
        shown = "NaN" if isinstance(value, Number) else repr(value)
        raise ValueError(f"answered {shown} for {symbol}. A weight is a number from 0 to 1.")
    if weight < 0:
        raise ValueError(f"answered {weight:g} for {symbol}. A weight is from 0 to 1: nothing is sold short.")
    return weight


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
