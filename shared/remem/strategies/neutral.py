"""The slow trend rule, long and short: the strong coins are held against the weak."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from remem.market.candles import Floats
from remem.market.slow import JOINS_AFTER_DAYS, SLOW_COLUMN, volatility_size
from remem.market.universe import most_traded
from remem.portfolio.steps import Step
from remem.portfolio.targets import Allocation
from remem.scoring.rounds import centred_ranks
from remem.strategies.aims import Explanation
from remem.strategies.asking import TargetsRunner, next_due
from remem.strategies.base import Strategy
from remem.strategies.context import StrategyContext
from remem.strategies.data import MarketData
from remem.strategies.runner import Runner
from remem.strategies.traits import Traits
from remem.times import DAY, MINUTE, iso

_LATE_DAYS_AWAITED = 15 * MINUTE


class Neutral(Strategy):
    """Ranks the month's most traded perpetuals by their slow trend, and holds the centred ranks."""

    every: str | None = "1d"
    coins: Annotated[int, Field(ge=2, le=100)] = 20
    exposure: Annotated[float, Field(gt=0, le=1)] = 0.5
    """What the sizes add up to, before the volatile coins' are scaled down."""

    _traits = Traits(sells_short=True)

    def _runner(self, context: StrategyContext) -> Runner:
        return _NeutralRunner(context, self)

    def _warnings(self, data: MarketData, first: int, last: int) -> Iterator[str]:
        if (found := len(_members(data, self.coins, _month_of(first)))) < self.coins:
            yield (
                f"neutral ranks {self.coins} coins, but at {iso(first)} only {found} had {JOINS_AFTER_DAYS} "
                "daily bars before the month began. Give more coins, or earlier daily bars with --history."
            )


class _NeutralRunner(TargetsRunner):
    def __init__(self, context: StrategyContext, strategy: Neutral) -> None:
        super().__init__(context)
        self._strategy, self._period = strategy, strategy._period()
        self._month, self._members = 0, list[str]()

    def quiet_until(self) -> int:
        return 0 if self._keeps_targets else next_due(self._state.asked_at, self._period)

    def explain(self, symbol: str, time: int) -> Explanation:
        reasons = self._state.targets.reasons if self._state.targets else {}
        return Explanation(
            note=reasons[symbol][0] if symbol in reasons else "It is not among the coins ranked"
        )

    def _fresh_targets(self, step: Step) -> Allocation | None:
        if step.late or step.time < next_due(self._state.asked_at, self._period) or self._awaits_a_day(step):
            return None
        data, listed = self._context.data, self._context.account.listing.symbols
        self._state.asked_at = step.time
        if (month := _month_of(step.time)) != self._month:
            self._month, self._members = month, _members(data, self._strategy.coins, month)
        now = np.array([step.time])
        states = {each: data.slow_frame(each).states_at(now)[0] for each in self._members if each in listed}
        return self._ranked({symbol: state for symbol, state in states.items() if not np.isnan(state[0])})

    def _ranked(self, by_symbol: dict[str, Floats]) -> Allocation:
        if not by_symbol:
            return Allocation({})
        states = np.array([*by_symbol.values()])
        trends = states[:, SLOW_COLUMN["trend"]]
        (ranks,) = centred_ranks(trends[None])
        sizes = self._strategy.exposure * volatility_size(states, self._context.rules.risk.target_volatility)
        weights = ranks / (np.abs(ranks).sum() or 1) * sizes
        answer = Allocation(
            {symbol: each for symbol, each in zip(by_symbol, weights.tolist(), strict=True) if each}
        )
        for symbol, trend in zip(by_symbol, trends, strict=True):
            place = f"{(trends < trend).sum()} of the {len(trends)} coins have a weaker one"
            answer.reasons[symbol] = f"Its slow trend stands at {trend:.0%}, and {place}", None
        return answer

    def _awaits_a_day(self, step: Step) -> bool:
        """Live, the coins' daily bars come one by one. Ranking on a part of them would trade twice."""
        midnight = step.time // DAY * DAY
        if step.now in (None, step.time) or step.time - midnight >= _LATE_DAYS_AWAITED:
            return False
        days = (self._context.data.daily(symbol) for symbol in self._context.account.listing.symbols)
        return any(len(each) and each.known_at[-1] == midnight - DAY for each in days)


def _members(data: MarketData, count: int, month: int) -> list[str]:
    return most_traded({symbol: data.daily(symbol) for symbol in data.symbols()}, count, month)


def _month_of(time: int) -> int:
    month = np.datetime64(int(time), "ms").astype("datetime64[M]")  # it takes none of NumPy's own integers
    return int(month.astype("datetime64[ms]").astype(np.int64))
