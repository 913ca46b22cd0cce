"""Runs a user's strategy, which is asked bar by bar."""

from abc import abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from remem.market.candles import Floats, period_start
from remem.portfolio.skipping import QuietBars
from remem.portfolio.steps import Step
from remem.portfolio.targets import Allocation
from remem.strategies.aims import Aims, Block, Explanation
from remem.strategies.answers import Asker
from remem.strategies.band import NoTradeBand
from remem.strategies.context import StrategyContext
from remem.strategies.data import share_of
from remem.strategies.forecasting import PanelMarket
from remem.strategies.indicators import Indicators
from remem.strategies.kept_state import KeptState
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.runner import Runner, Weights
from remem.strategies.views import Market
from remem.times import NEVER

_MOST_ANSWERS_UNWEIGHED = 1_000


class TargetsRunner(Runner):
    """Passes on a strategy's answers as they are, unless the user wrote a band."""

    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        gate = context.rules.gate
        self._keeps_targets = gate.keep_targets
        self._band = NoTradeBand(context, changes_in_full=gate.keep_targets)
        self._has_band = gate.has_band or gate.keep_targets
        self._answers: list[tuple[int, Weights]] | None = None
        """The time and weights of each changed answer since `foresee`. None outside a backtest."""

    def answer(self, step: Step) -> Weights | None:
        state = self._state
        if targets := self._fresh_targets(step):
            if self._answers is not None and not (state.targets and targets.weights == state.targets.weights):
                self._answers.append((step.time, targets.weights))
            state.targets = targets
            self._context.account.rebalancer.rest(targets, step)
            weights = targets.weights
        elif self._keeps_targets and state.targets and not step.late:
            weights = {s: each for s, each in state.targets.weights.items() if self._stands(s, state.targets)}
        else:
            return None
        return self._within_band(weights, step) if self._has_band else weights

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
    def _fresh_targets(self, step: Step) -> Allocation | None: ...

    def _stands(self, symbol: str, targets: Allocation) -> bool:
        """A weight that came with orders ends with them, or it would be bought again without."""
        holding = self._state.holdings[symbol]
        has_exits = any(holding.exits + holding.next_exits)
        return symbol not in targets.orders or bool(has_exits or holding.limit or holding.deferred)

    def _standing_answer(self) -> list[tuple[int, Weights]]:
        return [(0, self._state.targets.weights)] if self._state.targets else []

    def _within_band(self, weights: Weights, step: Step) -> Weights | None:
        listing = self._context.account.listing
        symbols = sorted(listing.symbols)
        wanted = np.array([[weights.get(symbol, 0.0) for symbol in symbols]])
        aims = self._aims_for(wanted, np.array([[share_of(listing)]]))
        return self._band.answer(step.weights, symbols, aims, 0)

    def _aims_for(self, wanted: Floats, shares: Floats) -> Aims:
        targets = self._context.account.caps.cut(wanted)
        caps = np.full(shares.shape, self._context.rules.risk.max_symbol_exposure)
        bands = self._band.widths(targets, shares, caps)
        return Aims(wanted, targets, bands, caps, ~np.isnan(wanted), wanted / shares)


class AskingRunner(TargetsRunner):
    def __init__(self, context: StrategyContext, period: int, asker: Asker, kept: KeptState) -> None:
        """`period` is how often to ask, in milliseconds."""
        super().__init__(context)
        self._period, self._ask, self._due_at = period, asker.ask, next_due(self._state.asked_at, period)
        self._indicators, self._kept = Indicators(context.data, kept.untouched), kept
        self._asked = self._weighed_at = 0
        self._asker, self._forecasts = asker, dict[int, Mapping[str, float]]()
        self._rounds = deque(context.data.round_times() if asker.forecasts else ())
        """When those begin that it has yet to forecast."""
        self._early: Allocation | None = None
        """What it has answered already, for the bar that is stepped next."""
        self._ruined_at: list[int] = []
        """When it asked in vain for what it could not buy. Fees can bring a strategy to that for good."""

    def aims(self, block: Block) -> Aims:
        aims, in_vain = super().aims(block), np.isin(block.times, self._ruined_at)
        self._ruined_at.clear()
        return aims._replace(unaffordable=in_vain[:, None] & (np.abs(aims.wanted) > 0))

    def quiet_until(self) -> int:
        return 0 if self._keeps_targets else self._rounds[0] + 1 if self._rounds else NEVER

    def forecasts(self) -> Mapping[int, Mapping[str, float]] | None:
        self._forecast_until(self._state.time)
        return self._forecasts if self._asker.forecasts else None

    def _forecast_until(self, time: int) -> None:
        """As live, it forecasts after its answer for that time, and before its next."""
        data = self._context.data
        while self._rounds and (begins := self._rounds[0]) <= time:
            market = PanelMarket(data, begins, data.listing(begins), self._indicators)
            self._forecasts[self._rounds.popleft()] = self._asker.ask_forecast(market)

    def sit_out(self, quiet: QuietBars) -> int:
        """It is asked as if each bar were stepped, while it answers None or repeats itself to no effect."""
        data, account, state, ask = self._context.data, self._context.account, self._state, self._ask
        listing, indicators, (rows, due) = account.listing, self._indicators, self._due_among(quiet)
        count, answers, idle = len(quiet.times), 0, None
        is_ruined = count and not self._has_band and account.rebalancer.is_ruined(quiet.times.item(0))
        for time, portfolio in zip(due.times.tolist(), Portfolio.through(account, due), strict=True):
            state.asked_at = time
            targets = ask(Market(data, time, listing, indicators), portfolio)
            answers += 1
            if targets is None:
                continue
            if targets is state.targets or targets == state.targets:
                idle = idle or self._idle_on(due, targets)
                if idle[answers - 1]:
                    continue
                if is_ruined and not targets.orders:
                    self._ruined_at.append(time)
                    continue
            self._early, count = targets, rows[answers - 1]
            break
        self._count(answers)
        return count

    def _due_among(self, quiet: QuietBars) -> tuple[Sequence[int], QuietBars]:
        if not self._period:
            return range(len(quiet.times)), quiet
        periods = period_start(quiet.times, self._period)
        rows = np.flatnonzero(np.diff(periods, prepend=self._due_at - self._period) > 0)
        return rows.tolist(), quiet.at(rows)

    def _idle_on(self, bars: QuietBars, targets: Allocation) -> list[bool]:
        """For each bar, whether that answer would leave all as it is."""
        idle = np.full(len(bars.times), not self._has_band)
        rebalancer = self._context.account.rebalancer
        for symbol, weights, closes in zip(bars.symbols, bars.weights.T, bars.closes.T, strict=True):
            idle &= ~rebalancer.would_act(targets, symbol, weights, bars.equity, closes)
        return list(idle.tolist())

    def _fresh_targets(self, step: Step) -> Allocation | None:
        if early := self._early:
            self._early = None
            return early
        if self._rounds:
            self._forecast_until(step.time - 1)
        if step.late or step.time < self._due_at or self._state.is_wiped_out:
            return None
        account, self._state.asked_at = self._context.account, step.time
        market = Market(self._context.data, step.time, account.listing, self._indicators)
        targets = self._ask(market, Portfolio.of(account, step.weights))
        self._count(1)
        return targets

    def _count(self, answers: int) -> None:
        """Its state is weighed now and then, so that one too large for the live bot fails here too."""
        self._due_at = next_due(self._state.asked_at, self._period)
        self._asked += answers
        if self._asked > self._weighed_at:
            self._kept.written()
            self._weighed_at = self._asked + min(self._asked // 8, _MOST_ANSWERS_UNWEIGHED)


def next_due(asked_at: int, period: int) -> int:
    """From when a strategy is to be asked again. A period of 0 is every bar."""
    return int(period_start(np.array(asked_at), period)) + period if asked_at and period else asked_at
