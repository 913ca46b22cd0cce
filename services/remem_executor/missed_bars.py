"""What a portfolio was worth on the bars that it was not stepped through. It held its coins all the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.portfolio.state import Execution, PortfolioState


@dataclass(frozen=True)
class MissedPath:
    times: Ints
    equity: Floats
    invested: Floats

    @classmethod
    def of(
        cls, before: PortfolioState, bars: Mapping[str, Sequence[Candles]], fills: Sequence[Execution]
    ) -> Self:
        """`bars` are each symbol's, coarse ones first. `fills` are those of its resting orders."""
        closes = {symbol: _closes_after(before.time, each) for symbol, each in bars.items()}
        times = np.unique(np.concatenate([times for times, _ in closes.values()]))
        cash, invested = np.full(len(times), float(before.cash)), np.zeros(len(times))
        for symbol, holding in before.holdings.items():
            units = np.full(len(times), holding.units)
            for fill in (each for each in fills if each.symbol == symbol):
                coins, money = fill.changes
                units[times > fill.time] += float(coins)
                cash[times > fill.time] += float(money)
            known, prices = closes.get(symbol, (times[:0], np.empty(0)))
            invested += units * np.append(holding.price, prices)[known.searchsorted(times, "right")]
        return cls(times, cash + invested, invested)

    def count_in(self, state: PortfolioState) -> None:
        """Its peak, its drawdown and its mean exposure become what they would have been."""
        if not len(self.times):
            return
        records = np.maximum.accumulate(np.maximum(self.equity, state.record_equity))
        state.record_equity = float(records[-1])
        state.peak_equity = max(state.peak_equity, float(self.equity.max()))
        state.max_drawdown = max(state.max_drawdown, float((1 - self.equity / records).max()))
        state.steps += len(self.times)
        state.exposure_sum += float((self.invested / self.equity).sum())

    def at(self, times: Sequence[int]) -> dict[int, float]:
        """The equity by each of those times, but for any before its first bar."""
        rows = (self.times.searchsorted(times, "right") - 1).tolist()
        return {time: self.equity.item(row) for time, row in zip(times, rows, strict=True) if row >= 0}


def _closes_after(time: int, series: Sequence[Candles]) -> tuple[Ints, Floats]:
    """A finer series replaces a coarser one from its own first bar on."""
    times, closes = np.empty(0, dtype=np.int64), np.empty(0)
    for candles in filter(len, series):
        earlier = times < candles.known_at[0]
        times, closes = np.append(times[earlier], candles.known_at), np.append(closes[earlier], candles.close)
    return times[times > time], closes[times > time]
