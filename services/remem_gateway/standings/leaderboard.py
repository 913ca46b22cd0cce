"""Sets each portfolio beside its yardstick: the same coins, held at its own mean exposure."""

import asyncio
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from remem.contracts.common import Message
from remem.contracts.executor import Performance, PortfolioStatus, Standing
from remem.contracts.peers import Peers
from remem.contracts.reasoning import SHARED, Spending
from remem.contracts.trial import SkillVerdict
from remem.market.candles import Floats, Ints
from remem.market.timescale import Timescale
from remem.portfolio.broker import one_way_cost_bps
from remem.scoring.curves import Curve
from remem.scoring.intervals import FEWEST_ROWS
from remem.scoring.leads import running_lead
from remem.scoring.skill import verdict_of
from remem.scoring.wording import VERDICT_WORDS
from remem.scoring.yardstick import PriceGrid, yardstick
from remem.settings import Settings
from remem.times import DAY
from remem_gateway.optional_calls import if_available
from remem_gateway.standings.price_history import PastPrices, PriceHistory, grid_times

_PATIENCE_S = 5.0
"""The first call after a start reads every symbol's past prices."""


class StandingLead(Message):
    """In fractions of the starting equity, after fees and the model's bill."""

    value: float
    low: float | None = None
    high: float | None = None
    """The ends of an interval that stays true however often one looks. Null for the first 30 days."""
    verdict: SkillVerdict = "too_early"
    conclusion: str = VERDICT_WORDS["too_early"]
    """The verdict in words."""


class RankedStanding(Standing):
    model_bill: float | None
    """In dollars. Null while the reasoning service does not answer."""
    constant_return: float | None = None
    """What its yardstick made."""
    lead: StandingLead | None = None
    """Both are null while the feed does not answer."""


class RankedPerformance(Performance):
    standings: list[RankedStanding]  # type: ignore[assignment]
    yardstick_times: list[int] = []
    yardsticks: dict[str, list[float]] = {}
    """For each portfolio, its yardstick's equity at those times."""


class _Past(NamedTuple):
    times: Ints
    interval: int
    prices: PastPrices
    ticks: Floats
    equity: dict[str, list[float]]


class Leaderboard:
    def __init__(self, peers: Peers, settings: Callable[[], Settings]) -> None:
        self._peers, self._settings = peers, settings
        self._prices = PriceHistory()

    async def compare(self, points: int) -> RankedPerformance:
        executor = self._peers.executor
        performance, portfolios, spending = await asyncio.gather(
            executor.performance(points),
            executor.portfolios(),
            if_available(self._peers.reasoning.spending()),
        )
        by_name = {portfolio.name: portfolio for portfolio in portfolios}
        past = await if_available(self._past(performance), _PATIENCE_S)
        standings, yardsticks = [], {}
        for standing in performance.standings:
            portfolio = by_name[standing.portfolio]
            ranked = RankedStanding(**dict(standing), model_bill=model_bill(portfolio, spending))
            if past and standing.started_at:
                ranked, yardsticks[portfolio.name] = self._judged(ranked, portfolio, past)
            standings.append(ranked)
        return RankedPerformance(
            **dict(performance) | {"standings": standings},
            yardstick_times=past.times.tolist() if past else [],
            yardsticks=yardsticks,
        )

    async def _past(self, performance: Performance) -> _Past | None:
        starts = {standing.started_at for standing in performance.standings if standing.started_at}
        if not starts or not performance.times:
            return None
        feed, executor = self._peers.feed, self._peers.executor
        market, listings = await asyncio.gather(feed.market(), executor.listings())
        halts = {standing.halted_at for standing in performance.standings if standing.halted_at}
        times = grid_times(starts | halts, performance.times[-1], market.interval)
        symbols = sorted({symbol for _, chosen in listings for symbol in chosen})
        prices = await self._prices.at(feed, times, symbols, listings, Timescale(market.interval))
        ticks = np.array([float(market.instruments[symbol].tick) for symbol in symbols])
        return _Past(times, market.interval, prices, ticks, await executor.equity_at(times.tolist()))

    def _judged(
        self, standing: RankedStanding, portfolio: PortfolioStatus, past: _Past
    ) -> tuple[RankedStanding, list[float]]:
        """The standing with its lead, and its yardstick's equity: flat before its start and after a halt."""
        first, cash = int(past.times.searchsorted(standing.started_at or 0)), float(standing.starting_equity)
        last = max(int(past.times.searchsorted(standing.halted_at or past.times[-1])), first)
        rows = slice(first, last + 1)
        constant = self._yardstick(standing, past, rows)
        # The last value is that of the time after it, so that the sales after a halt count.
        own = past.equity[portfolio.name]
        closing = own[last + 1] if last + 1 < len(own) else float(standing.equity)
        equity = np.append(own[first:last], closing) / cash
        bill = (standing.model_bill or 0.0) / cash if "USD" in portfolio.currency else 0.0
        lead = lead_of(past.times[rows], equity, constant, bill, len(past.equity))
        judged = standing.model_copy(update={"constant_return": float(constant[-1] - 1), "lead": lead})
        drawn = np.pad(constant, (first, len(past.times) - first - len(constant)), "edge")
        return judged, (drawn * cash).round(4).tolist()

    def _yardstick(self, standing: Standing, past: _Past, rows: slice) -> Floats:
        times, prices = past.times[rows], past.prices
        closes, values, listed = prices.closes[rows], prices.values[rows], prices.listed[rows]
        if len(times) < 2:
            return np.ones(len(times))
        broker = self._settings().of_portfolio(standing.portfolio).broker
        costs = one_way_cost_bps(broker, past.ticks, np.where(closes > 0, closes, np.inf)) / 10_000
        # Both begin in cash. That moment weighs more among the grid's few times than among the bars.
        bars = max((times[-1] - times[0]) / past.interval, len(times) - 1)
        exposure = standing.mean_exposure * (1 + 1 / bars) * (1 - 1 / len(times))
        return yardstick(PriceGrid(times, values, listed, costs), float(exposure)).equity


def lead_of(times: Ints, equity: Floats, constant: Floats, bill: float, portfolios: int) -> StandingLead:
    """The curves are in units of the starting equity. More `portfolios` widen the interval."""
    if times[-1] - times[0] < FEWEST_ROWS * DAY:
        return StandingLead(value=float(equity[-1] - constant[-1]) - bill)
    unused = np.zeros(len(times) - 1)
    own, other = (Curve.of(times[1:], DAY, each[1:], unused, unused) for each in (equity, constant))
    value, low, high = running_lead(own.after_bill(bill), other, portfolios)
    if math.isinf(high):  # too few of the days were trading days
        return StandingLead(value=value)
    verdict = verdict_of(low, high)
    return StandingLead(value=value, low=low, high=high, verdict=verdict, conclusion=VERDICT_WORDS[verdict])


def model_bill(portfolio: PortfolioStatus, spending: Spending | None) -> float | None:
    """One that reads the shared debate is charged all of it, as it would be if it ran alone."""
    if spending is None:
        return None
    reads_shared = portfolio.strategy in ("hybrid", "rl") and portfolio.params.get("debate", True)
    debates = {portfolio.name, SHARED} if reads_shared else {portfolio.name}
    speakers = (speaker for model in spending.models for speaker in model.speakers)
    return sum((each.total.cost_usd for each in speakers if each.portfolio in debates), 0.0)
