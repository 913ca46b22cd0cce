"""Takes one batch of bars through every portfolio, so that none waits for another's strategy."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from remem.contracts.feed import BarBatch
from remem.runtime.service import together
from remem.settings import Settings
from remem.strategies.asking import next_due
from remem.strategies.recent import RecentMarket
from remem.strategies.relay import RelayedAnswer
from remem_executor.plans import Plan
from remem_executor.portfolios import Portfolios
from remem_executor.strategy_process import StrategyProcess

Commit = Callable[[Mapping[str, RelayedAnswer | None], bool], Awaitable[None]]
"""Steps the named portfolios with those answers, and stores that. True marks the batch's last commit."""

_LIVE_WAIT_S = 0.5
"""An answer that takes longer applies on the next bar."""


class Trading:
    def __init__(
        self,
        plans: Mapping[str, Plan],
        portfolios: Portfolios,
        data: RecentMarket,
        settings: Settings,
        count_error: Callable[[], None],
    ) -> None:
        self._portfolios, self._settings = portfolios, settings
        self.processes = {
            name: StrategyProcess(name, plan, data, settings, count_error)
            for name, plan in plans.items()
            if plan.is_users_own
        }

    @property
    def troubles(self) -> dict[str, str]:
        return {name: process.trouble for name, process in self.processes.items() if process.trouble}

    async def start(self) -> None:
        """Users' strategies get a moment to load, so that they too begin on the first bar."""
        for process in self.processes.values():
            process.keep_running()
        seconds = None if self._settings.exchange.lockstep else self._settings.risk.stale_after_s / 4
        await asyncio.gather(*(process.wait(seconds) for process in self.processes.values()))

    async def close(self) -> None:
        for process in self.processes.values():
            await process.close()

    async def take(self, batch: BarBatch, commit: Commit) -> None:
        """Those with nobody to ask are committed first, and each of the others when its answer comes."""
        for process in self.processes.values():
            process.keep_running()
        answers = {
            name: process.take_answer()
            for name, process in self.processes.items()
            if self._portfolios.undecided(name, batch)  # or else a late answer waits on for its bar
        }
        asked = [name for name, earlier in answers.items() if self._ask_if_due(name, batch, earlier)]
        if batch.watched and not batch.bars:  # nothing trades on these stragglers, so the answer waits
            for name in self.processes:
                if batch.time == self._portfolios.states[name].asked_at:
                    self._ask_if_due(name, batch, None)
        await asyncio.sleep(0)  # the questions are sent, and worked on meanwhile
        others = {name: answers.get(name) for name in self._portfolios.states if name not in asked}
        await commit(others, not asked)

        async def finish(name: str) -> None:
            process = self.processes[name]
            await process.wait(None if batch.lockstep else _LIVE_WAIT_S)
            asked.remove(name)
            await commit({name: _latest(answers[name], process.take_answer())}, not asked)

        await together(*map(finish, list(asked)))

    def _ask_if_due(self, name: str, batch: BarBatch, earlier: RelayedAnswer | None) -> bool:
        process = self.processes[name]
        last = earlier or self._portfolios.states[name]
        has_stragglers = batch.time == last.asked_at  # its last answer was given without these bars
        is_due = batch.time >= next_due(last.asked_at, process.period) or has_stragglers
        if process.is_ready and not is_due:
            process.excuse()
        if is_due and process.is_ready and not self._settings.risk.is_late(batch.time, batch.now()):
            state = last.kept.before if has_stragglers else last.kept.after
            if (shown := self._portfolios.preview(name, batch, earlier)).equity:  # or it is wiped out
                process.ask(shown, state)
                return True
        return False


def _latest(earlier: RelayedAnswer | None, fresh: RelayedAnswer | None) -> RelayedAnswer | None:
    """A fresh None keeps the targets of an answer that came too late for its own bar."""
    if earlier and fresh and not fresh.targets:
        return earlier._replace(asked_at=fresh.asked_at, kept=fresh.kept)
    return fresh or earlier
