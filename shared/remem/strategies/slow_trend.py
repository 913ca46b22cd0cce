"""The slow trend rule, with nothing learnt."""

import numpy as np

from remem.market.candles import Floats
from remem.market.slow import trend_rule
from remem.strategies.data import MarketData
from remem.strategies.signals import Explanation, SizedStrategy, signal_rows, slow_view


class SlowTrend(SizedStrategy):
    """Holds as much of a symbol as three trend signals on daily closes agree on, sized by its volatility."""

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        states = data.slow_frame(symbol).states_at(data.close_times(symbol, rows))
        return signal_rows(trend_rule(states, self._target_volatility))

    def explain(self, data: MarketData, symbol: str, row: slice) -> Explanation:
        frame = data.slow_frame(symbol)
        if (day := int(frame.rows_at(data.close_times(symbol, row))[0])) < 0:
            return Explanation()
        rule = trend_rule(frame.states[day], self._target_volatility)
        return Explanation(parts={"rule": float(rule)}, slow=slow_view(frame, day, np.empty(0)))
