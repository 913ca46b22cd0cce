"""The panel's rounds: each coin's state relative to the others', and its return over the round that followed.

A value depends only on a fixed number of bars before it, so it is the same however much history is at hand.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from remem.contracts.trial import PanelRound
from remem.market.candles import Bools, Candles, Floats, Ints, period_start
from remem.market.universe import is_derived
from remem.symbols import split_symbol
from remem.times import DAY, HOUR, YEAR

FEWEST_COINS = 8
REMEMBERED = 730 * DAY
"""How far back rounds are learnt from."""
PANEL_FEATURES = ("return_1h", "return_4h", "return_1d", "return_7d", "return_30d", "volatility")
"""Returns are in the coin's own deviations, and volatility is a logarithm. Each is less the panel's mean."""
OF_THE_END = ("returns", "early_returns")
"""What is known of a round only once it has ended."""

_ROUND = 4 * HOUR
_RETURN_HOURS = (1, 4, 24, 168, 720)
_HALF_LIFE, _SHORTEST_HALF_LIFE_BARS, _HALF_LIVES = 72 * HOUR, 20, 10
_CARRIED_BARS = 3
"""A past price may be this much older than asked for, as over a weekend or an exchange's outage."""
_PEGGED_BELOW = 0.05
"""In yearly volatility."""


@dataclass(frozen=True)
class PanelScale:
    """How the panel is seen where the traded bars have this interval."""

    interval: int

    @property
    def bar(self) -> int:
        return self.interval if self.interval > HOUR else HOUR

    @property
    def round(self) -> int:
        return self.bar if self.bar > _ROUND else math.lcm(self.bar, _ROUND)

    @property
    def return_bars(self) -> list[int]:
        """With long bars, each return is still over more of them than the one before."""
        counts = [0]
        for hours in _RETURN_HOURS:
            counts.append(max(math.ceil(hours * HOUR / self.bar), counts[-1] + 1))
        return counts[1:]

    @property
    def half_life(self) -> int:
        """Of volatility, in bars."""
        return max(_HALF_LIFE // self.bar, _SHORTEST_HALF_LIFE_BARS)

    @property
    def warm_up(self) -> int:
        """No older bar bears on a state."""
        return (max(self.return_bars[-1], _HALF_LIVES * self.half_life) + _CARRIED_BARS + 2) * self.bar

    def round_at(self, time: int) -> int:
        """When the round began that is under way at that time."""
        return int(period_start(np.array(time), self.round))


@dataclass(frozen=True, eq=False)
class Rounds:
    """A row for each round and a column for each coin. A cell is NaN where the coin was not in the panel."""

    length: int
    symbols: list[str]
    """In order."""
    times: Ints
    states: Floats
    """With `PANEL_FEATURES` along a third axis. A return is NaN until the coin is that old."""
    volatilities: Floats
    """The deviation of a log return over one round."""
    returns: Floats
    """Log returns over the round. NaN too until it has ended, and for a coin that had no price then."""
    early_returns: Floats
    """The part of those that fell in the round's first bar."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in ("times", "states", "volatilities", *OF_THE_END)},
        )

    @cached_property
    def members(self) -> Bools:
        return ~np.isnan(self.volatilities)

    @cached_property
    def outcomes(self) -> Floats:
        """What is forecast: each return over its volatility. A round that too few coins ended has none."""
        outcomes = self.returns / self.volatilities
        return np.where((~np.isnan(outcomes)).sum(axis=1, keepdims=True) >= FEWEST_COINS, outcomes, np.nan)

    def feature(self, name: str) -> Floats:
        return self.states[:, :, PANEL_FEATURES.index(name)]

    def between(self, start: int, end: int) -> Self:
        """Those that begin at or after `start` and before `end`."""
        return self[slice(*self.times.searchsorted([start, end]).tolist())]

    def known_at(self, time: int) -> Self:
        """Those that have begun by then, without the returns of one that has not ended."""
        begun = self[: int(self.times.searchsorted(time, "right"))]
        has_ended = begun.times + self.length <= time
        known: dict[str, Any] = {
            name: np.where(has_ended[:, None], getattr(begun, name), np.nan) for name in OF_THE_END
        }
        return replace(begun, **known)

    def by_symbol(self, values: Floats) -> dict[str, float]:
        """One round's row of any matrix, without its NaN."""
        pairs = zip(self.symbols, values.tolist(), strict=True)
        return {symbol: value for symbol, value in pairs if not math.isnan(value)}

    def matrix_of(self, by_round: Mapping[int, Mapping[str, float]]) -> Floats:
        """From numbers by time and symbol. NaN where there is none."""
        matrix = np.full(self.members.shape, np.nan)
        for row, time in enumerate(self.times.tolist()):
            if numbers := by_round.get(time):
                matrix[row] = [numbers.get(symbol, np.nan) for symbol in self.symbols]
        return matrix

    def coins_at(self, time: int) -> list[str]:
        """Those of the latest round to have begun by then."""
        row = int(self.times.searchsorted(time, "right")) - 1
        return list(compress(self.symbols, self.members[row].tolist())) if row >= 0 else []

    def message(self, row: int) -> PanelRound:
        coins = np.flatnonzero(self.members[row])
        has_ended = not np.isnan(self.returns[row]).all()
        return PanelRound(
            time=self.times.item(row),
            length=self.length,
            symbols=[self.symbols[coin] for coin in coins],
            states=_with_none(self.states[row, coins]),
            volatilities=self.volatilities[row, coins].tolist(),
            returns=_with_none(self.returns[row, coins]) if has_ended else None,
            early_returns=_with_none(self.early_returns[row, coins]) if has_ended else None,
        )

    @classmethod
    def of_messages(cls, messages: Sequence[PanelRound], length: int = _ROUND) -> Self:
        """In order of time. `length` counts only if there are none."""
        symbols = sorted({symbol for each in messages for symbol in each.symbols})
        rounds = cls.empty(
            messages[0].length if messages else length, symbols, [each.time for each in messages]
        )
        for row, each in enumerate(messages):
            coins = np.searchsorted(symbols, each.symbols)
            rounds.states[row, coins] = np.array(each.states, dtype=float)
            rounds.volatilities[row, coins] = each.volatilities
            rounds.returns[row, coins] = np.array(each.returns or np.nan, dtype=float)
            rounds.early_returns[row, coins] = np.array(each.early_returns or np.nan, dtype=float)
        return rounds

    @classmethod
    def empty(cls, length: int, symbols: list[str], times: Sequence[int] | Ints) -> Self:
        shape = len(times), len(symbols)
        matrices = (np.full(each, np.nan) for each in ((*shape, len(PANEL_FEATURES)), shape, shape, shape))
        return cls(length, symbols, np.array(times, dtype=np.int64), *matrices)


def may_be_in_panel(symbol: str, quote_of_traded: str, others: Collection[str]) -> bool:
    """By its name: not a stablecoin, a wrapped coin or the like, and priced as the traded symbols are."""
    return split_symbol(symbol)[1] == quote_of_traded and not is_derived(symbol, others)


def rounds_of(
    panel: Sequence[Candles],
    scale: PanelScale,
    start: int,
    end: int,
    allowed: Callable[[str, Ints], Bools] | None = None,
) -> Rounds:
    """The rounds that begin from `start` up to and including `end`, as they are known at `end`.

    The candles are of `scale.bar` or shorter. `allowed` says at which times a symbol may be in the panel.
    """
    panel = sorted(filter(len, panel), key=lambda candles: candles.symbol)
    oldest = min((int(candles.open_time[0]) for candles in panel), default=end)
    first = scale.round_at(max(start, oldest) - 1) + scale.round
    rounds = Rounds.empty(scale.round, [c.symbol for c in panel], np.arange(first, end + 1, scale.round))
    if not len(rounds):
        return rounds
    closing_times = np.arange(first - scale.warm_up, end + 1, scale.bar)
    rows = closing_times.searchsorted(rounds.times)
    for coin, candles in enumerate(panel):
        states, volatilities, returns, early = _of_one_coin(candles, scale, closing_times, rows)
        is_in = ~np.isnan(volatilities) & (allowed(candles.symbol, rounds.times) if allowed else True)
        rounds.states[is_in, coin], rounds.returns[is_in, coin] = states[is_in], returns[is_in]
        rounds.volatilities[is_in, coin], rounds.early_returns[is_in, coin] = (
            volatilities[is_in],
            early[is_in],
        )
    rounds = rounds[(~np.isnan(rounds.volatilities)).sum(axis=1) >= FEWEST_COINS]
    counts = np.maximum((~np.isnan(rounds.states)).sum(axis=1, keepdims=True), 1)
    relative = rounds.states - np.nansum(rounds.states, axis=1, keepdims=True) / counts
    return replace(rounds, states=relative.round(4))


def _of_one_coin(
    candles: Candles, scale: PanelScale, times: Ints, rows: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """For the rounds that begin at those `rows` of `times`. Its volatility is NaN where it is out."""
    closed_at = candles.known_at
    latest = closed_at.searchsorted(times, "right") - 1
    ages = np.where(latest >= 0, times - closed_at[latest], np.inf)
    logs = np.log(candles.close[latest])
    fresh, carried = (np.where(ages < bars * scale.bar, logs, np.nan) for bars in (1, 1 + _CARRIED_BARS))

    deviations = _deviations(np.append(np.nan, fresh[1:] - carried[:-1]), scale.half_life)[rows]
    takes_part = (deviations * math.sqrt(YEAR / scale.bar) >= _PEGGED_BELOW) & ~np.isnan(fresh[rows])
    deviations = np.where(takes_part, deviations, np.nan)
    moves = [
        (fresh[rows] - carried[rows - bars]) / deviations / math.sqrt(bars) for bars in scale.return_bars
    ]
    ahead = scale.round // scale.bar
    padded = np.append(fresh, np.full(ahead, np.nan))
    returns = padded[rows + ahead] - fresh[rows]
    early = np.where(np.isnan(returns), np.nan, padded[rows + 1] - fresh[rows])
    states = np.column_stack([*moves, np.log(deviations)])
    return states, (deviations * math.sqrt(ahead)).round(8), returns.round(10), early.round(10)


def _deviations(returns: Floats, half_life: int) -> Floats:
    """The root mean square of the returns so far, with weights that halve. NaN while there are too few."""
    weights, is_known = 0.5 ** (np.arange(_HALF_LIVES * half_life) / half_life), ~np.isnan(returns)
    squares, mass = (
        np.convolve(each, weights)[: len(returns)] for each in (np.nan_to_num(returns) ** 2, is_known)
    )
    return np.sqrt(squares / np.where(mass >= half_life / 2, mass, np.nan))


def _with_none(values: Floats) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()
