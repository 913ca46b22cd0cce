"""Gives each standing its lead since its own start, and ranks them on the time that they share."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from remem.contracts.executor import EARLIER, MAIN, Performance, Standing
from remem.contracts.peers import Peers
from remem.contracts.reasoning import RULES
from remem.market.candles import Floats
from remem.market.timescale import Timescale
from remem.settings import Settings
from remem.settings.trading import BrokerSettings
from remem_gateway.optional_calls import if_available
from remem_gateway.standings.bills import Bill, Bills
from remem_gateway.standings.judging import Judge
from remem_gateway.standings.price_history import PriceHistory, grid_times
from remem_gateway.standings.ranked import (
    RankedPerformance,
    RankedStanding,
    SharedResult,
    in_rank_order,
    is_wiped_out,
)

S = TypeVar("S", bound=Standing)

_AT_A_STRETCH_S = 0.01
_PATIENCE_S = 5.0
"""The first call after a start reads every symbol's past prices, and every past bill."""
_SAME_LEAD_DECIMALS = 4
"""Leads that read the same, in hundredths of a point, share a rank."""


class _WithLeads(NamedTuple):
    standings: list[RankedStanding]
    yardsticks: dict[str, Floats]
    bills: dict[str, Bill]
    judge: Judge | None
    """None while the feed does not answer."""


class Leaderboard:
    """It always reads every standing, so that a figure is the same whichever are asked for."""

    def __init__(self, peers: Peers, settings: Callable[[], Settings]) -> None:
        self._peers, self._settings = peers, settings
        self._prices, self._bills = PriceHistory(), Bills(peers)
        self._latest: tuple[object, Judge] | None = None

    async def compare(
        self, points: int, since: int | None = None, *, with_ended: bool = False, curves: int | None = None
    ) -> RankedPerformance:
        performance = await self._peers.executor.performance(points, True)
        chosen = [each for each in performance.standings if _is_shown(each, with_ended)]
        starts = sorted({each.started_at for each in chosen if each.started_at and each.ended_at is None})
        since = shared_start(starts, performance.times[-1], since) if starts and performance.times else None
        judged = await self._judged(performance, chosen, since or 0)
        standings = await self._ranked(judged, since) if since else judged.standings
        best = sorted(in_rank_order(standings), key=lambda each: each.portfolio != MAIN)[:curves]
        answer = _answer(performance, judged._replace(standings=standings), {each.portfolio for each in best})
        return answer.model_copy(update={"shared_since": since, "start_times": starts})

    async def of_one(self, name: str, points: int, *, with_ended: bool = False) -> RankedPerformance:
        """`with_ended` adds the other standings of the same portfolio, without their curves."""
        executor = self._peers.executor
        await executor.portfolio(name)  # which refuses an unknown name
        performance = await executor.performance(points, True)
        chosen = [
            each
            for each in performance.standings
            if each.portfolio == name or (with_ended and _portfolio_of(each.portfolio) == _portfolio_of(name))
        ]
        judged = await self._judged(performance, chosen, 0)
        own = next((each for each in chosen if each.portfolio == name), None)
        if own and own.started_at and judged.judge:
            span = own.started_at, own.ended_at or performance.times[-1]
            if span != (performance.times[0], performance.times[-1]):
                times = _bars_between(*span, judged.judge.interval, points)
                equity = await executor.equity_at(times, True)
                performance = performance.model_copy(update={"times": times, "equity": equity})
        return _answer(performance, judged, {name})

    async def _judged(self, performance: Performance, chosen: list[Standing], since: int) -> _WithLeads:
        first_start = min((each.started_at for each in performance.standings if each.started_at), default=0)
        bills, judge = await asyncio.gather(
            if_available(self._bills.of(chosen, first_start, since), _PATIENCE_S),
            if_available(self._judge(performance), _PATIENCE_S),
        )
        judged = _WithLeads([], {}, bills or {}, judge)
        async for standing in _unhurried(chosen):
            bill = bills[standing.portfolio].whole if bills else None
            ranked = RankedStanding(**dict(standing), model_bill=bill)
            lacks_its_bill = bill is None and standing.speaker not in ("", RULES)
            if judge and standing.started_at and not lacks_its_bill:
                own = judge.since_its_start(standing, self._broker_of(standing), bill)
                ranked = ranked.model_copy(update={"constant_return": own.constant_return, "lead": own.lead})
                judged.yardsticks[standing.portfolio] = own.yardstick
            judged.standings.append(ranked)
        return judged

    async def _judge(self, performance: Performance) -> Judge | None:
        started = [each for each in performance.standings if each.started_at]
        if not started or not performance.times:
            return None
        feed, executor = self._peers.feed, self._peers.executor
        market, listings = await asyncio.gather(feed.market(), executor.listings())
        books = performance.times[-1], performance.standings, listings
        if self._latest and self._latest[0] == books:
            return self._latest[1]
        marks = {at for each in started for at in (each.started_at, each.halted_at, each.ended_at) if at}
        times = grid_times(marks, performance.times[-1], market.interval)
        symbols = sorted({symbol for _, chosen in listings for symbol in chosen})
        instruments = [market.instruments[symbol] for symbol in symbols]
        judge = Judge(
            times=times,
            interval=market.interval,
            prices=await self._prices.at(feed, times, symbols, listings, Timescale(market.interval)),
            funding=await self._prices.funding_at(feed, times, symbols) if started[0].margin else None,
            ticks=np.array([float(each.tick) for each in instruments]),
            equity=await executor.equity_at(times.tolist(), True),
            counts_bills="USD" in instruments[0].quote,
            tried=max(performance.tried, len(performance.standings)),
        )
        self._latest = books, judge
        return judge

    async def _ranked(self, judged: _WithLeads, since: int) -> list[RankedStanding]:
        if (judge := judged.judge) is None:
            return judged.standings
        sharing = [each for each in judged.standings if each.lead and _runs_from(each, since)]
        has_older = any(each.started_at != since for each in sharing)
        then = await self._peers.executor.since_start(since) if has_older else {}
        results: dict[str, SharedResult] = {}
        async for each in _unhurried(sharing):
            name, bill = each.portfolio, judged.bills.get(each.portfolio)
            if each.started_at == since:
                results[name] = _as_shared(each)
            else:
                results[name] = judge.since_a_later_start(
                    each, self._broker_of(each), bill.shared if bill else None, since, then.get(name)
                )
        results = _with_ranks(results, {each.portfolio for each in sharing if is_wiped_out(each)})
        return [each.model_copy(update={"shared": results.get(each.portfolio)}) for each in judged.standings]

    def _broker_of(self, standing: Standing) -> BrokerSettings:
        """The fees of a portfolio that no longer runs are not known, so the common ones stand in."""
        settings, name = self._settings(), _portfolio_of(standing.portfolio)
        return (settings.of_portfolio(name) if name in settings.running_portfolios else settings).broker


def shared_start(starts: list[int], now: int, asked: int | None) -> int:
    """The newest that has a bar after it, so that all are ranked. Or else the last by the time `asked`."""
    latest = now - 1 if asked is None else asked
    return max((start for start in starts if start <= latest), default=starts[0])


async def _unhurried(standings: Iterable[S]) -> AsyncIterator[S]:
    """Trading may share this event loop, so long work gives way to it now and then."""
    resumed = time.monotonic()
    for standing in standings:
        if time.monotonic() - resumed > _AT_A_STRETCH_S:
            await asyncio.sleep(0)
            resumed = time.monotonic()
        yield standing


def _portfolio_of(standing: str) -> str:
    return standing.partition(EARLIER)[0]


def _is_shown(standing: Standing, with_ended: bool) -> bool:
    return standing.ended_at is None or (with_ended and standing.started_at is not None)


def _runs_from(standing: Standing, since: int) -> bool:
    if standing.ended_at is not None or standing.started_at is None:
        return False
    return standing.started_at <= since and (standing.halted_at is None or standing.halted_at > since)


def _as_shared(standing: RankedStanding) -> SharedResult:
    """For one whose whole time is the shared time."""
    return SharedResult(
        lead=standing.lead.value if standing.lead else 0.0,
        constant_return=standing.constant_return or 0.0,
        **standing.model_dump(include={"net_return", "mean_exposure", "model_bill"}),
    )


def _with_ranks(results: dict[str, SharedResult], wiped_out: set[str]) -> dict[str, SharedResult]:
    leads = {
        name: -math.inf if name in wiped_out else round(each.lead, _SAME_LEAD_DECIMALS)
        for name, each in results.items()
    }
    best_first = sorted(leads.values(), reverse=True)
    return {
        name: each.model_copy(update={"rank": 1 + best_first.index(leads[name])})
        for name, each in results.items()
    }


def _bars_between(start: int, end: int, interval: int, points: int) -> list[int]:
    bars = np.unique(np.linspace(0, (end - start) // interval, points).round().astype(np.int64))
    return [start + bar * interval for bar in bars.tolist()]


def _answer(performance: Performance, judged: _WithLeads, drawn: set[str]) -> RankedPerformance:
    return RankedPerformance(
        standings=judged.standings,
        times=performance.times,
        equity={name: curve for name, curve in performance.equity.items() if name in drawn},
        tried=performance.tried,
        yardstick_times=judged.judge.times.tolist() if judged.judge else [],
        yardsticks={
            name: each.round(4).tolist() for name, each in judged.yardsticks.items() if name in drawn
        },
    )
