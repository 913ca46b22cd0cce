"""A portfolio that is run by its own debate: the verdicts so far add up to its targets."""

import copy
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Self

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.reasoning import Advice
from remem.market.candles import Floats
from remem.portfolio.portfolio import Portfolio
from remem.portfolio.rebalancing import TradingRules
from remem.settings import Settings
from remem.strategies import views
from remem.strategies.data import MarketData
from remem.strategies.signals import Explanation, SignalStrategy, signal_rows

_EFFECTIVE_AT = attrgetter("effective_at")


class DebateStrategy(SignalStrategy):
    """A target stands until the next verdict, however long the model is silent. `every` paces the debates."""

    _advice: Mapping[str, Sequence[Advice]] = {}

    def advised_by(self, advice: Mapping[str, Sequence[Advice]]) -> Self:
        """By symbol, oldest first. The caller goes on adding to it."""
        advised = copy.copy(self)
        advised._advice = advice
        return advised

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        times = data.close_times(symbol, rows)
        advice = self._in_force(symbol, int(times[0]), int(times[-1]))
        targets = np.array([np.nan, *(each.target for each in advice)])
        return signal_rows(targets[np.searchsorted([each.effective_at for each in advice], times, "right")])

    def explain(self, data: MarketData, symbol: str, row: slice) -> Explanation:
        time = int(data.close_times(symbol, row)[0])
        if not (advice := self._in_force(symbol, time, time)):
            return Explanation()
        latest = advice[-1]
        note = f"{latest.speaker} gave the verdict to {latest.verdict.action.replace('_', ' ')}"
        return Explanation(debate_id=latest.debate_id, note=note)

    def _in_force(self, symbol: str, start: int, end: int) -> Sequence[Advice]:
        advice = self._advice.get(symbol, ())
        first = max(bisect_right(advice, start, key=_EFFECTIVE_AT) - 1, 0)
        return advice[first : bisect_right(advice, end, key=_EFFECTIVE_AT)]

    def _period(self) -> int:
        """A verdict applies from the bar after its debate, so every bar must look for one."""
        return 0

    def _trading_rules(self, settings: Settings, own_limits: Mapping[str, object]) -> TradingRules:
        return replace(super()._trading_rules(settings, own_limits), changes_in_full=True)


def holdings_of(portfolio: Portfolio) -> Holdings:
    state, view = portfolio.state, views.Portfolio.of(portfolio)
    return Holdings(
        time=state.time,
        net_return=state.equity / float(state.standing_start.equity or state.starting_cash) - 1,
        drawdown=state.drawdown,
        weights=view.weights,
        entry_prices=view.entry_prices,
    )
