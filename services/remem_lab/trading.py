"""Steps the live gate, risk limits and broker through past bars."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.market.instruments import InstrumentHistory, require_one_quote
from remem.market.timescale import Timescale
from remem.portfolio.account import Account, Prices
from remem.portfolio.baselines import InOrOut
from remem.portfolio.gate import Signal
from remem.portfolio.portfolio import LimitedPortfolio
from remem.portfolio.state import Execution
from remem.progress import Report, silent
from remem.settings import Settings

_BLOCK = 10_000


@dataclass(frozen=True, eq=False)
class Leg:
    """One symbol's part in a run."""

    history: Candles
    """All of its candles, whose first ones give the exchange's rules."""
    candles: Candles
    signals: Floats


@dataclass(eq=False)
class Run:
    legs: Sequence[Leg]
    starting_cash: float
    times: Ints
    executions: list[Execution] = field(default_factory=list)
    orders: dict[tuple[int, str], str] = field(default_factory=dict)
    """The action of each decision that was not a hold, by time and symbol."""
    reasons: dict[str, list[str]] = field(default_factory=dict)
    """By symbol and bar. Empty for a strategy that is only stepped when it has something to do."""
    halted: str = ""

    def cash(self) -> Floats:
        return self._after_fills(self.executions, "cash_after", self.starting_cash)

    def units(self, symbol: str) -> Floats:
        return self._after_fills([e for e in self.executions if e.symbol == symbol], "quantity_after", 0.0)

    def closes(self, leg: Leg) -> Floats:
        return leg.candles.close[np.maximum(leg.candles.known_at.searchsorted(self.times, "right") - 1, 0)]

    def _after_fills(self, executions: list[Execution], name: str, before: float) -> Floats:
        values = np.array([before, *(float(getattr(each, name)) for each in executions)])
        return values[np.searchsorted([each.time for each in executions], self.times, "left")]


def trade(legs: Sequence[Leg], settings: Settings, report: Report = silent) -> Run:
    """Through the cost gate and risk limits."""
    portfolio, run = _open(LimitedPortfolio, legs, settings)
    run.reasons = {leg.candles.symbol: [] for leg in legs}
    for first in range(0, len(run.times), _BLOCK):
        report("Trading", first, len(run.times))
        for time, bars, signals in _steps(legs, run.times[first : first + _BLOCK]):
            _step(portfolio, run, time, bars, signals)
    run.halted = portfolio.book.halted
    return run


def trade_in_or_out(legs: Sequence[Leg], settings: Settings, quantity: Decimal | None = None) -> Run:
    """With no gate and no limits. Only bars on which a signal changes, or an order waits, are stepped."""
    account, run = _open(InOrOut, legs, settings)
    assert isinstance(account, InOrOut)
    account.quantity = quantity
    changes = (
        leg.candles.known_at[np.flatnonzero(np.diff(np.nan_to_num(leg.signals[:, 0]), prepend=0))]
        for leg in legs
    )
    due, done = np.unique(run.times.searchsorted(np.concatenate(list(changes)))).tolist(), -1
    while due:
        if done < (at := heapq.heappop(due)) < len(run.times):
            done = at
            _step(account, run, *_steps(legs, run.times[at : at + 1])[0])
            for leg in legs:
                if account.book.holdings[leg.candles.symbol].order:
                    # Its next bar fills it or, after a hole, places it again.
                    opens = leg.candles.open_time
                    following = opens[opens.searchsorted(run.times[at]) :][:1] + leg.candles.interval
                    for step in (at + 1, *run.times.searchsorted(following).tolist()):
                        heapq.heappush(due, step)
    return run


def _open(kind: type[Account], legs: Sequence[Leg], settings: Settings) -> tuple[Account, Run]:
    instruments = {
        leg.candles.symbol: InstrumentHistory(leg.history).at(int(leg.candles.open_time[0])) for leg in legs
    }
    require_one_quote(instruments.values(), "Backtest them apart.")
    account = kind(instruments, settings, Timescale(legs[0].candles.interval))
    times = np.unique(np.concatenate([leg.candles.known_at for leg in legs]))
    return account, Run(legs, float(settings.broker.cash), times)


def _steps(legs: Sequence[Leg], times: Ints) -> list[tuple[int, list[Prices], list[Signal | None]]]:
    steps: list[tuple[int, list[Prices], list[Signal | None]]] = [(time, [], []) for time in times.tolist()]
    for leg in legs:
        candles = leg.candles
        part = slice(*candles.open_time.searchsorted(times[[0, -1]] - candles.interval + (0, 1)).tolist())
        places = times.searchsorted(candles.open_time[part] + candles.interval)
        columns = places, candles.open[part], candles.low[part], candles.close[part], leg.signals[part]
        for place, open_, low, close, row in zip(*(column.tolist() for column in columns), strict=True):
            _, bars, signals = steps[place]
            bars.append(Prices(candles.symbol, open_, low, close))
            signals.append(None if math.isnan(row[0]) else Signal._make(row))
    return steps


def _step(account: Account, run: Run, time: int, bars: list[Prices], signals: list[Signal | None]) -> None:
    step = account.step(time, bars, signals)
    run.executions += step.executions
    for ruling in step.rulings:
        if run.reasons:
            run.reasons[ruling.symbol].append(ruling.reason)
        if ruling.order:
            run.orders[time, ruling.symbol] = ruling.order.side
