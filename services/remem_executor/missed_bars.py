"""What a portfolio was worth on the bars that it was not stepped through. It held its coins all the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Step


@dataclass(frozen=True)
class MissedPath:
    times: Ints
    equity: Floats
    invested: Floats
    gross: Floats

    @classmethod
    def of(cls, before: PortfolioState, bars: Mapping[str, Sequence[Candles]], missed: Step) -> Self:
        """`bars` are each symbol's, coarse ones first. `missed` has what they did to the books."""
        closes = {symbol: _closes_after(before.time, each) for symbol, each in bars.items()}
        times = np.unique(np.concatenate([times for times, _ in closes.values()]))
        moved, invested, gross = np.zeros(len(times) + 1), np.zeros(len(times)), np.zeros(len(times))
        for each in missed.transfers:  # funding is dated by its settlement, and insurance as a fill is
            moved[times.searchsorted(each.time + (each.kind == "insurance"))] += float(each.amount)
        cash = float(before.cash) + moved[:-1].cumsum()
        for symbol, holding in before.holdings.items():
            units = np.full(len(times), holding.units)
            for fill in (each for each in missed.executions if each.symbol == symbol):
                coins, money = fill.changes
                units[times > fill.time] += float(coins)
                cash[times > fill.time] += float(money)
            known, prices = closes.get(symbol, (times[:0], np.empty(0)))
            values = units * np.append(holding.price, prices)[known.searchsorted(times, "right")]
            invested, gross = invested + values, gross + np.abs(values)
        return cls(times, np.maximum(cash + invested, 0), invested, gross)

    def count_in(self, state: PortfolioState) -> None:
        """Its peak, its drawdown and its mean exposure become what they would have been."""
        if not len(self.times):
            return
        records = np.maximum.accumulate(np.maximum(self.equity, state.record_equity))
        state.record_equity = float(records[-1])
        state.peak_equity = max(state.peak_equity, float(self.equity.max()))
        state.max_drawdown = max(state.max_drawdown, float((1 - self.equity / records).max()))
        state.steps += len(self.times)
        equity = np.where(self.equity > 0, self.equity, np.inf)
        state.exposure_sum += float((self.invested / equity).sum())
        state.gross_sum += float((self.gross / equity).sum())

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
