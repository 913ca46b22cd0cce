"""One portfolio's step through a bar: orders fill or expire, holdings are marked, and rulings follow."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from remem.contracts.executor import Action
from remem.contracts.feed import Instrument, Quote
from remem.market.timescale import Timescale
from remem.portfolio.broker import Broker
from remem.portfolio.gate import Aim, Signal
from remem.portfolio.risk import Check
from remem.portfolio.state import Execution, Holding, Order, PortfolioState
from remem.settings import Settings


class Priced(Protocol):
    """What an account reads of a bar. A published `Bar` is one, and so is a `Prices`."""

    @property
    def symbol(self) -> str: ...
    @property
    def open(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def close(self) -> float: ...
    @property
    def quote(self) -> Quote | None: ...


class Prices(NamedTuple):
    symbol: str
    open: float
    low: float
    close: float
    quote: Quote | None = None


class TradeDecision(NamedTuple):
    """The decision on one bar. Exposures are fractions of the symbol's share of equity."""

    symbol: str
    reason: str
    exposure: float
    target: float
    band: float = 0.0
    aim: Aim | None = None
    order: Order | None = None
    checks: Sequence[Check] = ()

    @property
    def action(self) -> Action:
        return self.order.side if self.order else "HOLD"


class Step(NamedTuple):
    rulings: list[TradeDecision]
    """One for each bar, in the bars' order."""
    executions: list[Execution]
    expired: list[Order]


class Account(ABC):
    def __init__(
        self,
        instruments: Mapping[str, Instrument],
        settings: Settings,
        timescale: Timescale,
        *,
        symbols: Sequence[str] | None = None,
        book: PortfolioState | None = None,
    ) -> None:
        """`symbols` are those to trade, by default all. A position in another is sold."""
        self.instruments = instruments
        self.symbols = frozenset(instruments if symbols is None else symbols)
        self.share = 1 / max(len(self.symbols), 1)
        self.book = book or PortfolioState.opened(
            next(iter(instruments.values())).quote, settings.broker.cash
        )
        for symbol in instruments:
            self.book.holdings.setdefault(symbol, Holding())
        self.broker = Broker(self.book, instruments, settings.broker)
        self._settings, self._timescale = settings, timescale

    def step(
        self, time: int, bars: Sequence[Priced], signals: Sequence[Signal | None], now: int | None = None
    ) -> Step:
        """Take the bars that closed at `time`, with a signal for each, or None where there is no view.

        `now` is market time, if that has moved on since.
        """
        book = self.book
        step = Step([], [], [])
        late = now is not None and self._settings.risk.is_late(time, now)
        self._settle(time, bars, late, step)
        for bar in bars:
            holding = book.holdings[bar.symbol]
            holding.price, holding.decided_at = bar.close, time
        equity_before = book.equity
        book.mark(time)
        step.rulings.extend(self._rule(time, bars, signals, late, equity_before))
        if now is not None:
            self._fill_at_quotes(bars, now, step)
        return step

    @abstractmethod
    def _rule(
        self,
        time: int,
        bars: Sequence[Priced],
        signals: Sequence[Signal | None],
        late: bool,
        equity_before: float,
    ) -> list[TradeDecision]: ...

    def exposure(self, symbol: str) -> float:
        holding = self.book.holdings[symbol]
        return holding.units * holding.price / (self.book.equity * self.share)

    def _settle(self, time: int, bars: Sequence[Priced], late: bool, step: Step) -> None:
        """A pending order fills at the very next open or not at all. A late bar opens no position."""
        orders = [holding.order for holding in self.book.holdings.values() if holding.order]
        if not orders:
            return
        opens = {bar.symbol: bar.open for bar in bars}
        for order in _sells_first(orders):
            overdue = time - order.decided_at > self._timescale.longest_gap
            if order.symbol not in opens and not overdue:
                continue
            if overdue or (late and order.side == "BUY"):
                self.book.holdings[order.symbol].order = execution = None
            else:
                execution = self.broker.fill_at_open(
                    order, opens[order.symbol], time - self._timescale.interval
                )
            _note(step, order, execution)

    def _fill_at_quotes(self, bars: Sequence[Priced], now: int, step: Step) -> None:
        oldest = now - self._settings.broker.quote_max_age_s * 1000
        quotes = {bar.symbol: bar.quote for bar in bars}
        for order in _sells_first([ruling.order for ruling in step.rulings if ruling.order]):
            quote = quotes[order.symbol]
            if quote and quote.time >= oldest and 0 < quote.bid <= quote.ask:
                _note(step, order, self.broker.fill_at_quote(order, quote, now))
                self.book.mark(self.book.time)


def _sells_first(orders: list[Order]) -> list[Order]:
    return sorted(orders, key=lambda order: (order.side != "SELL", order.symbol))


def _note(step: Step, order: Order, execution: Execution | None) -> None:
    if execution:
        step.executions.append(execution)
    else:
        step.expired.append(order)
