"""Runs a user's strategy, which is asked bar by bar."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from remem.market.candles import Floats, period_start
from remem.portfolio.risk import within_caps
from remem.portfolio.state import Targets
from remem.portfolio.steps import Step
from remem.strategies.aims import Aims, Block, Explanation
from remem.strategies.band import NoTradeBand
from remem.strategies.context import StrategyContext
from remem.strategies.data import share_of
from remem.strategies.indicators import Indicators
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.runner import Runner, Weights
from remem.strategies.views import Market

Ask = Callable[[Market, Portfolio], Targets | None]


class TargetsRunner(Runner):
    """Passes on a strategy's `Targets` as they are, unless the user wrote a band."""

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        gate = context.rules.gate
        self._keeps_targets = gate.keep_targets
        self._band = NoTradeBand(context, changes_in_full=gate.keep_targets)
        self._has_band = gate.has_band or gate.keep_targets
        self._answers: list[tuple[int, Weights]] | None = None
        """The time and weights of each changed answer since `foresee`. None outside a backtest."""

    def answer(self, step: Step) -> Weights | None:
        state, targets = self._state, self._fresh_targets(step)
        if targets:
            if self._answers is not None and not (state.targets and targets.weights == state.targets.weights):
                self._answers.append((step.time, targets.weights))
            state.targets = targets
        elif self._keeps_targets and not step.late:
            targets = state.targets
        if not targets:
            return None
        return self._within_band(targets.weights, step) if self._has_band else targets.weights

    def foresee(self, block: Block) -> None:
        self._answers = self._standing_answer()

    def aims(self, block: Block) -> Aims:
        answers = self._standing_answer() if self._answers is None else self._answers
        columns = {symbol: column for column, symbol in enumerate(block.symbols)}
        weights = np.zeros((1 + len(answers), len(columns)))
        weights[0] = np.nan
        for row, (_, answer) in enumerate(answers, start=1):
            for symbol in answer.keys() & columns.keys():
                weights[row, columns[symbol]] = answer[symbol]
        standing = weights[np.searchsorted([time for time, _ in answers], block.times, "right")]
        return self._aims_for(np.where(block.rows >= 0, standing, np.nan), block.shares)

    def explain(self, symbol: str, time: int) -> Explanation:
        targets = self._state.targets
        return Explanation(note=targets.reason, numbers=targets.numbers) if targets else Explanation()

    @abstractmethod
    def _fresh_targets(self, step: Step) -> Targets | None: ...

    def _standing_answer(self) -> list[tuple[int, Weights]]:
        return [(0, self._state.targets.weights)] if self._state.targets else []

    def _within_band(self, weights: Weights, step: Step) -> Weights | None:
        listing = self._context.account.listing
        symbols = sorted(listing.symbols)
        wanted = np.array([[weights.get(symbol, 0.0) for symbol in symbols]])
        aims = self._aims_for(wanted, np.array([[share_of(listing)]]))
        return self._band.answer(step.weights, symbols, aims, 0)

    def _aims_for(self, wanted: Floats, shares: Floats) -> Aims:
        limits = self._context.rules.risk
        targets = within_caps(wanted, limits)
        caps = np.full(shares.shape, limits.max_symbol_exposure)
        bands = self._band.widths(targets, shares, caps)
        return Aims(wanted, targets, bands, caps, ~np.isnan(wanted), wanted / shares)


class AskingRunner(TargetsRunner):
    def __init__(self, context: StrategyContext, period: int, ask: Ask) -> None:
        """`period` is how often to ask, in milliseconds."""
        super().__init__(context)
        self._period, self._ask, self._due_at = period, ask, next_due(self._state.asked_at, period)
        self._indicators = Indicators(context.data)

    def quiet_until(self) -> int:
        return 0 if self._keeps_targets else self._due_at

    def _fresh_targets(self, step: Step) -> Targets | None:
        if step.late or step.time < self._due_at:
            return None
        account = self._context.account
        market = Market(self._context.data, step.time, account.listing, self._indicators)
        targets = self._ask(market, Portfolio.of(account, step.weights))
        self._state.asked_at, self._due_at = step.time, next_due(step.time, self._period)
        return targets


def next_due(asked_at: int, period: int) -> int:
    """From when a strategy is to be asked again. A period of 0 is every bar."""
    return int(period_start(np.array(asked_at), period)) + period if asked_at and period else asked_at
