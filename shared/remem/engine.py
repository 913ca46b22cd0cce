"""One portfolio and its strategy, bar by bar. The executor and backtests both step this."""

import math
from collections.abc import Sequence

import numpy as np

from remem.market.candles import period_start
from remem.portfolio.gate import KEEP, Signal
from remem.portfolio.portfolio import Portfolio
from remem.portfolio.rebalancing import TradingRules
from remem.portfolio.state import PortfolioState, Targets
from remem.portfolio.steps import Priced, Step
from remem.strategies import views
from remem.strategies.answers import ask
from remem.strategies.base import Strategy
from remem.strategies.data import MarketData
from remem.strategies.signals import SignalStrategy


class Engine:
    """`step` is `settle`, then `consult`, then `decide`.

    A caller that gets the answer elsewhere, such as from another process, takes those parts itself.
    """

    def __init__(
        self, strategy: Strategy, data: MarketData, state: PortfolioState, rules: TradingRules
    ) -> None:
        self.strategy, self.data, self.state = strategy._sized_for(rules.risk), data, state
        self.portfolio = Portfolio(state, rules, data.timescale, data.listing(state.time))
        self.period = strategy._period()
        self._signaller = self.strategy if isinstance(self.strategy, SignalStrategy) else None

    def step(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """Take the bars that closed at `time`."""
        step = self.settle(time, bars, now)
        self.consult(step)
        return self.decide(step)

    def settle(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """Fill pending orders and value the holdings. `now` is market time, if that has moved on."""
        if (listing := self.data.listing(time)) is not self.portfolio.listing:
            self.portfolio.follow(listing)
        return self.portfolio.settle(time, bars, now)

    def consult(self, step: Step, signals: Sequence[Sequence[float]] | None = None) -> None:
        """Take the strategy's answer, if one is due. `signals` has a row for each bar, if made in a block."""
        if not self.is_due(step):
            return
        if strategy := self._signaller:
            self.take_signals(step, signals or [self._signal(strategy, step.time, bar) for bar in step.bars])
        else:
            market, own = views.Market(self.data, step.time), views.Portfolio.of(self.portfolio)
            self.take_targets(step.time, ask(self.strategy, market, own))

    def is_due(self, step: Step) -> bool:
        # The bars of one time may come in several batches, and each needs its signal.
        if self._signaller and (not self.period or step.time == self.state.asked_at):
            return not step.late
        return not step.late and step.time >= next_due(self.state.asked_at, self.period)

    def take_targets(self, asked_at: int, targets: Targets | None) -> None:
        self.state.asked_at = asked_at
        self.state.targets = targets or self.state.targets

    def decide(self, step: Step) -> Step:
        """Trade towards what the strategy last wanted."""
        wanted = {bar.symbol: signal for bar in step.bars if (signal := self.standing_signal(bar.symbol))}
        self.portfolio.decide(step, wanted)
        return step

    def standing_signal(self, symbol: str) -> Signal | None:
        if self._signaller:
            return self.state.holdings[symbol].signal
        targets = self.state.targets
        return Signal(targets.weights.get(symbol, 0.0) / self.portfolio.listing.share) if targets else None

    def _signal(self, strategy: SignalStrategy, time: int, bar: Priced) -> list[float]:
        row = self.data.row_of(bar.symbol, time)
        return [math.nan] if row is None else strategy.signals(self.data, bar.symbol, row)[0].tolist()

    def take_signals(self, step: Step, rows: Sequence[Sequence[float]]) -> None:
        self.state.asked_at = max(self.state.asked_at, step.time)
        for bar, row in zip(step.bars, rows, strict=True):
            holding, exposure = self.state.holdings[bar.symbol], row[0]
            if exposure == KEEP:
                row = [(holding.target_weight or 0.0) / self.portfolio.listing.share, *row[1:]]
            holding.signal = None if math.isnan(exposure) else Signal(*row)


def next_due(asked_at: int, period: int) -> int:
    """From when a strategy is to be asked again. A period of 0 is every bar."""
    return int(period_start(np.array(asked_at), period)) + period if asked_at and period else asked_at
