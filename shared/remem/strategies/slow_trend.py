"""The slow trend rule, with nothing learnt."""

from collections.abc import Iterator

import numpy as np

from remem.market.slow import JOINS_AFTER_DAYS, trend_rule
from remem.strategies.aims import Explanation, slow_view
from remem.strategies.context import StrategyContext
from remem.strategies.data import MarketData
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits
from remem.times import NEVER, iso


class SlowTrend(SignalStrategy):
    """Holds as much of a symbol as three trend signals on daily closes agree on, sized by its volatility."""

    _traits = Traits(is_baseline=True, band="by default")

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        states = context.data.slow_frame(symbol).states_at(context.data.close_times(symbol, rows))
        return Signals(trend_rule(states, context.rules.risk.target_volatility))

    def explain(self, context: StrategyContext, symbol: str, row: slice) -> Explanation:
        frame = context.data.slow_frame(symbol)
        if (day := int(frame.rows_at(context.data.close_times(symbol, row))[0])) < 0:
            return Explanation()
        rule = trend_rule(frame.states[day], context.rules.risk.target_volatility)
        return Explanation(parts={"rule": float(rule)}, slow=slow_view(frame, day, np.empty(0)))

    def _warnings(self, data: MarketData, first: int, last: int) -> Iterator[str]:
        ready = [frame.known_at[frame.ready][:1] for frame in map(data.slow_frame, data.symbols())]
        if (since := np.concatenate(ready).min(initial=NEVER)) > first:
            when = "never traded" if since > last else f"did not trade before {iso(since)}"
            yield (
                f"The slow trend needs {JOINS_AFTER_DAYS} daily bars of a symbol, so it {when}. "
                "Give earlier daily bars with --history."
            )
