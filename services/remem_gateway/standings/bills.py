"""What each standing's language model has cost, in all and from some time on."""

import asyncio
import time
from collections import Counter
from typing import NamedTuple

from remem.contracts.executor import EARLIER, Standing
from remem.contracts.peers import Peers
from remem.contracts.reasoning import SHARED
from remem.settings.portfolios import RUN_BY_A_MODEL
from remem.strategies.catalog import BUILT_IN
from remem.strategies.forums import reads_the_shared_debate

_PAST_KEPT_S = 600
"""A call that was under way is added to the past once it ends."""


class Bill(NamedTuple):
    """In dollars."""

    whole: float
    shared: float
    """The part from the start of the shared time on."""


class Bills:
    """The budget knows each running total. What is past is taken off it, and is seldom asked for."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._reads_shared: dict[tuple[str, int | None], bool] = {}
        self._past: dict[tuple[str, int, int], float] = {}
        self._asked_anew_at = time.monotonic()

    async def of(self, standings: list[Standing], first_start: int, since: int) -> dict[str, Bill]:
        if time.monotonic() - self._asked_anew_at > _PAST_KEPT_S:
            self._past, self._asked_anew_at = {}, time.monotonic()
        totals: Counter[str] = Counter()
        for model in (await self._peers.reasoning.spending()).models:
            totals.update({each.portfolio: each.total.cost_usd for each in model.speakers})
        return {each.portfolio: await self._bill(each, totals, first_start, since) for each in standings}

    async def _bill(self, standing: Standing, totals: Counter[str], first_start: int, since: int) -> Bill:
        if (start := standing.started_at) is None or (forum := await self._forum_of(standing)) is None:
            return Bill(0.0, 0.0)
        if standing.ended_at is not None:
            return Bill(await self._between(forum, start, standing.ended_at), 0.0)
        whole = float(totals[forum])
        if whole and forum == SHARED and start > first_start:
            whole = max(whole - await self._between(forum, 0, start - 1), 0.0)
        before = await self._between(forum, start, since - 1) if whole and since > start else 0.0
        return Bill(whole, max(whole - before, 0.0))

    async def _forum_of(self, standing: Standing) -> str | None:
        """One that reads the shared debate is charged all of it, as it would be if it ran alone.

        A user's own file may read it too, but nothing shows that it does.
        """
        name, strategy = standing.portfolio, standing.strategy
        if strategy in RUN_BY_A_MODEL:
            return name.partition(EARLIER)[0]
        if strategy not in BUILT_IN or not reads_the_shared_debate(strategy, {}):
            return None
        if (key := (name, standing.started_at)) not in self._reads_shared:
            params = (await self._peers.executor.portfolio(name)).params
            self._reads_shared[key] = reads_the_shared_debate(strategy, params)
        return SHARED if self._reads_shared[key] else None

    async def _between(self, forum: str, start: int, end: int) -> float:
        if (key := (forum, start, end)) not in self._past:
            await asyncio.sleep(0)
            self._past[key] = await self._peers.reasoning.bill(*key)
        return self._past[key]
