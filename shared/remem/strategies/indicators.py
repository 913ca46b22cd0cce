"""A strategy's indicators: each is worked out once for all the bars, and revealed bar by bar."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles
from remem.strategies.data import MarketData
from remem.strategies.fingerprints import fingerprint, is_its_own_fingerprint
from remem.strategies.indicator_values import LOOKED_BACK, Lines, Values, lines_of, require_same_past
from remem.times import NEVER

Function = Callable[..., object]

_MOST_KEPT, _MOST_BYTES = 20_000, 2**30
"""A parameter that keeps changing makes ever more indicators. Past either limit, all are dropped."""


class Indicator:
    """The values of one function, on one symbol's bars."""

    def __init__(self, lines: Lines, candles: Candles) -> None:
        self._lines, self._only = lines, lines.only
        self._closes, self._count = np.append(candles.known_at, NEVER).data, 0

    def known_at(self, time: int) -> Values:
        count = self._count  # as it was last asked, which is mostly one bar ago
        self._count = count = count + 1 if self._closes[count] == time else bisect_right(self._closes, time)
        return self._lines.first(count) if self._only is None or count < LOOKED_BACK else self._only[:count]


class Indicators:
    """Those of one instance of a strategy, on bars that do not change."""

    def __init__(
        self, data: MarketData, apart: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        """Within `apart`, a function that sees later bars can leave nothing of them on the strategy."""
        self._data, self._apart = data, apart
        self.by_call: dict[Hashable, Indicator] = {}
        """By function, symbol, interval and parameters, where those alone tell which indicator is meant."""
        self._whole: dict[Hashable, Indicator | None] = {}
        self._first_asked: dict[Hashable, int] = {}
        self._bytes = 0

    def known_at(
        self, time: int, call: tuple[Any, ...], parameters: Mapping[str, object], known: Candles
    ) -> Values:
        """`call` is a key of `by_call`, and `known` has the bars that have closed by `time`.

        Only an indicator that is asked for at a second time is worth working out for the later bars too.
        """
        function = call[0]
        if not callable(function):
            raise UserError(
                f"market.indicator takes a function of bars first, and got {function!r}. "
                'Call it as market.indicator(rsi, "BTCUSDT"), with `def rsi(bars): ...`.'
            )
        key = (fingerprint(function), known.symbol, known.interval, fingerprint(parameters))
        is_plain = all(map(is_its_own_fingerprint, (function, *parameters.values())))
        if key not in self._whole:
            self._make_room()
            if known and self._first_asked.setdefault(key, time) != time:
                with nullcontext() if is_plain else self._apart():
                    self._whole[key] = self._worked_out(function, known, parameters)
        if (whole := self._whole.get(key)) is None:
            return lines_of(function, known or _stand_in(known), parameters).first(len(known))
        if is_plain:
            self.by_call[call] = whole
        return whole.known_at(time)

    def _worked_out(
        self, function: Function, known: Candles, parameters: Mapping[str, object]
    ) -> Indicator | None:
        """None if it cannot take the later bars, as when a parameter has a value for each known one."""
        candles = self._data.resampled(known.symbol, known.interval)
        with self._data.preparing(), np.errstate(all="ignore"):
            try:
                lines = lines_of(function, candles, parameters)
            except Exception:
                return None
            require_same_past(function, candles, parameters, lines, len(known))
        self._bytes += sum(each.nbytes for each in (*lines.arrays, candles.open_time))
        return Indicator(lines, candles)

    def _make_room(self) -> None:
        if len(self._first_asked) > _MOST_KEPT or self._bytes > _MOST_BYTES:
            for kept in (self.by_call, self._whole, self._first_asked):
                kept.clear()
            self._bytes = 0


def _stand_in(none: Candles) -> Candles:
    """Few functions take no bars at all. This one makes them show the form of what they give."""
    return Candles.from_rows(none.symbol, none.interval, [(0, 1, 1, 1, 1, 1)])
