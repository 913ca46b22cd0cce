"""A portfolio that is stepped by hand, through the real engine."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remem.contracts.feed import Instrument
from remem.engine import Engine
from remem.market.candles import Candles
from remem.market.timescale import Timescale
from remem.portfolio import controls
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Prices, Step
from remem.portfolio.targets import Allocation, Target
from remem.settings.trading import BrokerSettings, GateSettings, RiskSettings
from remem.strategies.context import TradingRules
from remem.strategies.hybrid import Hybrid, Tilts, through_the_gate
from remem.strategies.recent import Latest, RecentMarket
from remem.strategies.relay import Relay, RelayedAnswer
from remem.strategies.signals import SignalStrategy
from remem.strategies.traits import no_limits
from remem.times import MINUTE, parse_time
from remem_executor.step_record import every_decision

BTC = Instrument(symbol="BTCUSDT", base="BTC", quote="USDT", tick="0.01", step="0.00001", min_notional=5)
ETH = Instrument(symbol="ETHUSDT", base="ETH", quote="USDT", tick="0.001", step="0.0001", min_notional=5)


class Signal(NamedTuple):
    """What the hybrid's networks and debate say of one symbol."""

    base: float
    level: float = 0.0
    edge_bps: float = 0.0
    trust: float = 0.0
    llm_stance: float = 0.0
    side: float = 0.0
    """1 in the better half of the panel, and -1 in the worse."""


class _Steered(SignalStrategy):
    """The hybrid's gate and band, with the signals given by hand."""

    _traits = Hybrid._traits

    def signals(self, context, symbol, rows):
        base, *tilts, sides = np.array([self.given.get(symbol, Signal(math.nan))], dtype=float).T
        return through_the_gate(context, symbol, rows, base, Tilts(*tilts), sides)


class _ByHand:
    def __init__(self, strategy, start, symbols, gate, risk, broker=None):
        instruments = {each.symbol: each for each in (BTC, ETH)[:symbols]}
        rules = TradingRules(broker or BrokerSettings(), gate, risk)
        self.state = PortfolioState.opened("USDT", rules.broker.cash, is_margin=rules.broker.is_margin)
        self.time = parse_time(start)
        self.data = RecentMarket(Timescale(MINUTE), bars_kept=10)
        self.data.latest = Latest(listing=Listing(instruments, frozenset(instruments)))
        self.engine = Engine(strategy, self.data, self.state, rules)
        self.account = self.engine.account

    @property
    def weights(self):
        return {symbol: each.value / self.state.equity for symbol, each in self.state.holdings.items()}

    def bars(self, prices, wishes, minutes=1, late=0, quotes=(None, None)):
        """The last step of that many, with its holds. A price of None is no bar."""
        bars = [
            Prices(symbol, price, price, price, price, quote)
            for symbol, price, quote in zip(self.state.holdings, prices, quotes, strict=False)
            if price is not None
        ]
        for _ in range(minutes):
            for bar in bars:
                self.data.add(Candles.from_rows(bar.symbol, MINUTE, [(self.time, *[bar.close] * 4, 1)]))
            self.time += MINUTE
            self._tell_the_strategy(wishes, late)
            step = self.engine.step(self.time, bars, self.time + late)
        record = every_decision(self.account, step, self.engine.runner.aims_of(step), "warming_up")
        self.aims = {decision.symbol: aim for decision, aim in record}
        return replace(step, decisions=[decision for decision, _ in record])

    def bar(self, price, wish, minutes=1, late=0):
        """The action and the reason, with one symbol."""
        (decision,) = self.bars([price], None if wish is None else [wish], minutes, late).decisions
        return decision.action, decision.reason

    def obey(self, command, symbol=None, unsellable=()):
        return controls.obey(self.account, command, symbol, unsellable, Step(self.time))


class Trader(_ByHand):
    """Trades as the hybrid does. It is given a `Signal` or a part of its share for each symbol, or None."""

    def __init__(self, start="2024-01-01 10:00", symbols=1, **limits):
        risk = RiskSettings(**{"max_symbol_exposure": 1} | limits)
        super().__init__(_Steered(), start, symbols, GateSettings(), risk)

    def _tell_the_strategy(self, signals, late):
        self.engine.strategy.given = {
            symbol: signal if isinstance(signal, Signal) else Signal(signal)
            for symbol, signal in zip(self.state.holdings, signals or (), strict=False)
            if signal is not None
        }


class OwnStrategy(_ByHand):
    """Trades as a user's strategy does. It is given a weight for each symbol, or None for no answer."""

    def __init__(self, start="2024-01-01 10:00", symbols=1, gate=None, broker=None, **limits):
        gate = GateSettings(**{"band": 0, "min_band": 0} | (gate or {}))
        risk = RiskSettings(**no_limits(broker or BrokerSettings()) | limits)
        super().__init__(Relay(), start, symbols, gate, risk, broker)

    def _tell_the_strategy(self, weights, late):
        if weights is not None and not late:
            given = dict(zip(self.state.holdings, weights, strict=True))
            orders = {symbol: each for symbol, each in given.items() if isinstance(each, Target)}
            answer = {symbol: getattr(each, "weight", each) for symbol, each in given.items() if each}
            self.engine.strategy.answer = RelayedAnswer(self.time, Allocation(answer, orders=orders))
