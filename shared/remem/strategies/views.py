"""What a strategy is shown of the market: all that was known at one time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self, SupportsFloat

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, SLOW_RECALL_FEATURES
from remem.contracts.reasoning import Verdict
from remem.errors import UserError
from remem.market.candles import Candles, Floats
from remem.market.slow import SLOW_FEATURES, SLOW_HORIZON, slow_volatility
from remem.market.state import feature_names, horizon_vol
from remem.policy import in_force
from remem.portfolio.steps import Listing
from remem.strategies.data import MarketData
from remem.strategies.indicator_values import Values
from remem.strategies.indicators import Function, Indicators
from remem.times import YEAR, interval_name, parse_interval

_length_of = lru_cache(parse_interval)
"""A strategy names the same interval for every symbol on every bar."""


@dataclass(frozen=True)
class Precedents:
    """What followed the remembered moments that are most like this one, over one horizon."""

    mean_return: float
    """As a fraction, scaled to this symbol's present volatility."""
    up_share: float
    """How many of them rose, from 0 to 1."""
    volatility_ratio: float
    """Their volatility afterwards, over their volatility before."""
    distance: float
    """How unlike this moment they are. A typical value is 0.7, or 1.5 for slow ones."""

    @classmethod
    def of(cls, recall: Mapping[str, float], volatility: SupportsFloat) -> Self | None:
        """`volatility` is the symbol's own, over the horizon."""
        if math.isnan(recall["return_z"]):
            return None
        return cls(
            mean_return=recall["return_z"] * float(volatility),
            up_share=recall["up_share"],
            volatility_ratio=math.exp(recall["log_vol_ratio"]),
            distance=recall["distance"],
        )


class Market:
    """Nothing in it was unknown at `time`."""

    def __init__(self, data: MarketData, time: int, listing: Listing, indicators: Indicators) -> None:
        """A backtest makes one for every bar, so all else is worked out when it is asked for."""
        self._data, self._listed, self._indicators = data, listing.symbols, indicators
        self.time = time
        """When the latest bar closed, in milliseconds since the epoch, UTC."""

    @cached_property
    def symbols(self) -> list[str]:
        """Those that are listed by now, and may be traded."""
        return sorted(self._listed)

    @cached_property
    def watched(self) -> list[str]:
        """Those of `market.watch` that have a bar by now. They can be read, and never traded."""
        return sorted(filter(self._has_a_bar, self._data.watched))

    @cached_property
    def panel(self) -> list[str]:
        """The coins of the forecast trial's latest round. Empty before its first."""
        return self._data.panel(self.time)

    def bars(self, symbol: str, interval: str | None = None) -> Candles:
        """Closed bars, oldest first, at the trading interval or any multiple of it. They are read-only."""
        own = self._data.timescale.interval
        length = own if interval is None else _length_of(str(interval))
        if length % own:
            raise UserError(f"Bars of {interval} cannot be made from bars of {interval_name(own)}.")
        candles = self._data.resampled(self._known(symbol), length)
        return candles[: int(candles.open_time.searchsorted(self.time - length, "right"))]

    def indicator(
        self, function: Function, symbol: str, interval: str | None = None, **parameters: object
    ) -> Values:
        """What `function(bars, **parameters)` gives for the closed bars: a value for each, oldest first."""
        call = (function, symbol, interval, *parameters.items())
        try:
            worked_out = self._indicators.by_call[call]
        except (KeyError, TypeError):
            worked_out = None
        if worked_out:
            return worked_out.known_at(self.time)
        return self._indicators.known_at(self.time, call, parameters, self.bars(symbol, interval))

    def series(self, name: str) -> Floats:
        """The values of one of the user's own series that are known by now, oldest first. Read-only."""
        try:
            return self._data.series[name].values_at(self.time)
        except KeyError:
            others = f", only {', '.join(self._data.series)}" if self._data.series else ""
            raise UserError(
                f"No series {name!r} has been read{others}. "
                f"Give its file with --series {name}=PATH, or as `path` in [series.{name}]."
            ) from None

    def funding(self, symbol: str) -> Floats:
        """A perpetual's funding rates before this close, oldest first. Longs pay a positive one."""
        funding = self._data.funding(self._known(symbol))
        return funding.rates[: funding.times.searchsorted(self.time)].copy()

    def features(self, symbol: str) -> dict[str, float]:
        """The market state after this bar, by name. Empty while the symbol warms up, or has no bar."""
        row = self._data.row_of(self._known(symbol), self.time)
        state = [] if row is None else self._data.states(symbol, row)[0].tolist()
        if not state or math.isnan(state[0]):
            return {}
        return dict(zip(feature_names(self._data.timescale), state, strict=True))

    def precedents(self, symbol: str) -> Precedents | None:
        """None while memory knows too little, or does not answer."""
        if (row := self._data.row_of(self._known(symbol), self.time)) is None or symbol in self._data.watched:
            return None
        recall = dict(zip(RECALL_FEATURES, self._data.recall(symbol, row)[0].tolist(), strict=True))
        return Precedents.of(recall, horizon_vol(self._data.states(symbol, row)[0], self._data.timescale))

    def slow_features(self, symbol: str) -> dict[str, float]:
        """The slow state after the last closed day, by name. Empty until the symbol has 60 daily bars."""
        state = self._data.slow_frame(self._known(symbol)).states_at(np.array([self.time]))[0].tolist()
        return {} if math.isnan(state[0]) else dict(zip(SLOW_FEATURES, state, strict=True))

    def slow_precedents(self, symbol: str) -> Precedents | None:
        """Of the last closed day, over the next week. None until a traded symbol has a year of daily bars."""
        if self._known(symbol) in self._data.watched:
            return None
        frame = self._data.slow_frame(symbol)
        days = frame.rows_at(np.array([self.time]))
        if days[0] < 0 or self.time < self._data.slow_since or not self._data.row_of(symbol, self.time):
            return None
        recall = dict(
            zip(SLOW_RECALL_FEATURES, self._data.slow_recall(symbol, days)[0].tolist(), strict=True)
        )
        return Precedents.of(recall, slow_volatility(frame.states[days[0]]) * math.sqrt(SLOW_HORIZON / YEAR))

    def verdict(self, symbol: str) -> Verdict | None:
        """The debate's signal in force: its `action`, `stance` (-1 to 1), `confidence` and `text`."""
        if self._known(symbol) in self._data.watched:
            return None
        advice = self._data.advice(symbol)
        index = int(in_force(advice, np.array([self.time]))[0])
        return advice[index].verdict if index >= 0 else None

    @property
    def sentiment(self) -> float | None:
        """The latest Fear & Greed index, from 0 to 100, if there is one."""
        return self._data.sentiment(self.time)

    def _known(self, symbol: str) -> str:
        if symbol not in self._listed and not self._has_traded(symbol):
            watched = f", and `market.watched` has {', '.join(self.watched)}" if self.watched else ""
            raise UserError(
                f"There is no symbol {symbol!r}. `market.symbols` has {', '.join(self.symbols)}{watched}."
            )
        return symbol

    def _has_traded(self, symbol: str) -> bool:
        """One that lists later must look like one that does not exist."""
        is_known = symbol in self._data.watched or symbol in self._data.listing(self.time).instruments
        return is_known and self._has_a_bar(symbol)

    def _has_a_bar(self, symbol: str) -> bool:
        candles = self._data.candles(symbol)
        return len(candles) > 0 and bool(candles.open_time[0] + candles.interval <= self.time)
