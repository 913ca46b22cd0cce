"""Sets each portfolio beside its yardstick: the same coins, held at its own mean exposure."""

import asyncio
from typing import NamedTuple

import numpy as np

from remem.contracts.executor import Performance, PortfolioStatus, Standing
from remem.contracts.peers import Peers
from remem.contracts.reasoning import SHARED, Spending
from remem.market.candles import Floats, Ints
from remem.market.timescale import Timescale
from remem.portfolio.broker import one_way_cost_bps
from remem.scoring.yardstick import PriceGrid, yardstick
from remem.settings import Settings
from remem_gateway.optional_calls import if_available
from remem_gateway.standings.leads import Lead, lead_of
from remem_gateway.standings.price_history import PastPrices, PriceHistory, grid_times

_PATIENCE_S = 5.0
"""The first call after a start reads every symbol's past prices."""


class RankedStanding(Standing):
    model_bill: float | None
    """In dollars. Null while the reasoning service does not answer."""
    constant_return: float | None = None
    """What its yardstick made."""
    lead: Lead | None = None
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
    def __init__(self, peers: Peers, settings: Settings) -> None:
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
        times = grid_times(starts, performance.times[-1], market.interval)
        symbols = sorted({symbol for _, chosen in listings for symbol in chosen})
        prices = await self._prices.at(feed, times, symbols, listings, Timescale(market.interval))
        ticks = np.array([float(market.instruments[symbol].tick) for symbol in symbols])
        return _Past(times, market.interval, prices, ticks, await executor.equity_at(times.tolist()))

    def _judged(
        self, standing: RankedStanding, portfolio: PortfolioStatus, past: _Past
    ) -> tuple[RankedStanding, list[float]]:
        """With its yardstick's equity, which stands still until the standing starts."""
        first, cash = int(past.times.searchsorted(standing.started_at or 0)), float(standing.starting_equity)
        constant = self._yardstick(standing, past, first)
        equity = np.append(past.equity[portfolio.name][first:-1], float(standing.equity)) / cash
        bill = (standing.model_bill or 0.0) / cash if "USD" in portfolio.currency else 0.0
        lead = lead_of(past.times[first:], equity, constant, bill, len(past.equity))
        judged = standing.model_copy(update={"constant_return": float(constant[-1] - 1), "lead": lead})
        return judged, (np.append(np.ones(first), constant) * cash).round(4).tolist()

    def _yardstick(self, standing: Standing, past: _Past, first: int) -> Floats:
        times, prices = past.times[first:], past.prices
        closes, values, listed = prices.closes[first:], prices.values[first:], prices.listed[first:]
        if len(times) < 2:
            return np.ones(len(times))
        broker = self._settings.of_portfolio(standing.portfolio).broker
        costs = one_way_cost_bps(broker, past.ticks, np.where(closes > 0, closes, np.inf)) / 10_000
        # Both begin in cash. That moment weighs more among the grid's few times than among the bars.
        bars = max((times[-1] - times[0]) / past.interval, len(times) - 1)
        exposure = standing.mean_exposure * (1 + 1 / bars) * (1 - 1 / len(times))
        return yardstick(PriceGrid(times, values, listed, costs), float(exposure)).equity


def model_bill(portfolio: PortfolioStatus, spending: Spending | None) -> float | None:
    """One that reads the shared debate is charged all of it, as it would be if it ran alone."""
    if spending is None:
        return None
    reads_shared = portfolio.strategy in ("hybrid", "rl") and portfolio.params.get("debate", True)
    debates = {portfolio.name, SHARED} if reads_shared else {portfolio.name}
    speakers = (speaker for model in spending.models for speaker in model.speakers)
    return sum((each.total.cost_usd for each in speakers if each.portfolio in debates), 0.0)
