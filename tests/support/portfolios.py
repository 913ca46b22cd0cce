"""A portfolio that is stepped by hand."""

from remem.contracts.feed import Instrument
from remem.market.timescale import Timescale
from remem.portfolio import controls
from remem.portfolio.gate import Signal
from remem.portfolio.portfolio import Portfolio
from remem.portfolio.rebalancing import TradingRules
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Prices, Step
from remem.settings.trading import BrokerSettings, GateSettings, RiskSettings
from remem.times import MINUTE, parse_time

BTC = Instrument(symbol="BTCUSDT", base="BTC", quote="USDT", tick="0.01", step="0.00001", min_notional=5)
ETH = Instrument(symbol="ETHUSDT", base="ETH", quote="USDT", tick="0.001", step="0.0001", min_notional=5)


class Trader:
    def __init__(self, start="2024-01-01 10:00", symbols=1, in_full=False, **limits):
        instruments = {each.symbol: each for each in (BTC, ETH)[:symbols]}
        risk = RiskSettings(**{"max_symbol_exposure": 1} | limits)
        rules = TradingRules(BrokerSettings(), GateSettings(), risk, not in_full, changes_in_full=in_full)
        self.state, self.time = PortfolioState.opened("USDT", rules.broker.cash), parse_time(start)
        listing = Listing(instruments, frozenset(instruments))
        self.portfolio = Portfolio(self.state, rules, Timescale(MINUTE), listing)

    @property
    def weights(self):
        return {symbol: each.value / self.state.equity for symbol, each in self.state.holdings.items()}

    def bars(self, prices, signals, minutes=1, late=0, quotes=(None, None)):
        """The last step of that many. A price of None is no bar, and a signal of None is no view."""
        symbols = list(self.state.holdings)
        bars = [
            Prices(symbol, price, price, price, quote)
            for symbol, price, quote in zip(symbols, prices, quotes, strict=False)
            if price is not None
        ]
        wanted = {
            symbol: signal if isinstance(signal, Signal) else Signal(signal)
            for symbol, signal in zip(symbols, signals, strict=True)
            if signal is not None
        }
        for _ in range(minutes):
            self.time += MINUTE
            step = self.portfolio.settle(self.time, bars, self.time + late)
            self.portfolio.decide(step, wanted)
        return step

    def bar(self, price, signal, minutes=1, late=0):
        """The action and the reason, with one symbol."""
        (decision,) = self.bars([price], [signal], minutes, late).decisions
        return decision.action, decision.reason

    def obey(self, command, symbol=None, unsellable=()):
        return controls.obey(self.portfolio, command, symbol, unsellable, Step(self.time))
