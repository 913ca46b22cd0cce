"""Asks users' strategies for their forecast as a round begins, beside the trading."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn

from remem.contracts.feed import BarBatch
from remem.contracts.trial import DEADLINE_MS
from remem.runtime.service import retry_until_available, together
from remem.strategies.recent import RecentMarket
from remem_executor.panel_watch import PanelWatch
from remem_executor.portfolios import Portfolios
from remem_executor.strategy_process import StrategyProcess
from remem_executor.strategy_worker import Forecasted

Commit = Callable[[str, int, Forecasted | None], Awaitable[None]]
"""Stores and publishes what that portfolio's strategy said of the round of that time. None withdraws it."""


class Forecasting:
    def __init__(
        self,
        processes: Mapping[str, StrategyProcess],
        portfolios: Portfolios,
        panel: PanelWatch,
        data: RecentMarket,
        commit: Commit,
    ) -> None:
        self._processes, self._portfolios, self._commit = processes, portfolios, commit
        self._panel, self._data = panel, data
        self._announced: asyncio.Queue[BarBatch] = asyncio.Queue()

    @property
    def troubles(self) -> dict[str, str]:
        return {
            name: each.forecast_trouble for name, each in self._processes.items() if each.forecast_trouble
        }

    async def take(self, batch: BarBatch) -> None:
        """A replay waits for the forecasts. Live they are made in `run`."""
        if batch.lockstep:
            await self._forecast(batch)
        else:
            self._announced.put_nowait(batch)

    async def run(self) -> NoReturn:
        while True:
            await self._forecast(await self._announced.get())

    async def _forecast(self, batch: BarBatch) -> None:
        states = self._portfolios.states
        for name, process in self._processes.items():
            if process.forecasts is False and states[name].forecast_at:
                await self._commit(name, batch.round, None)
        due = [
            name
            for name, process in self._processes.items()
            if process.forecasts and states[name].forecast_at < batch.round
        ]
        if due and self._is_in_time(batch):
            await retry_until_available(lambda: self._panel.read_bars(batch.round))
            await together(*(self._ask(name, batch) for name in due))

    async def _ask(self, name: str, batch: BarBatch) -> None:
        process = self._processes[name]
        while process.is_busy and not process.is_unreliable:
            await process.wait(None)
        if process.is_ready and self._is_in_time(batch):
            kept = (process.late_answer or self._portfolios.states[name]).kept
            if said := await process.ask_forecast(batch.round, kept):
                in_time = batch.now() <= batch.round + DEADLINE_MS
                await self._commit(name, batch.round, said if in_time else said._replace(values={}))

    def _is_in_time(self, batch: BarBatch) -> bool:
        """Once a later bar has come, the strategy may have seen prices of the round."""
        return self._data.latest.time <= batch.round and batch.now() <= batch.round + DEADLINE_MS
