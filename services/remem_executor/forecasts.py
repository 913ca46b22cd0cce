"""Asks users' strategies for their forecast as a round begins, beside the trading."""

import asyncio
from collections.abc import Mapping
from typing import NoReturn

from remem.contracts.executor import Trades
from remem.contracts.feed import BarBatch
from remem.contracts.trial import DEADLINE_MS, StrategyForecast
from remem.portfolio.state import Kept
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.runtime.service import retry_until_available, together
from remem.runtime.side_work import SideWork
from remem.strategies.recent import RecentMarket
from remem_executor.panel_watch import PanelWatch
from remem_executor.plans import Plan
from remem_executor.portfolios import Portfolios
from remem_executor.strategy_process import StrategyProcess

_ANNOUNCED = "trial_announced"


class Forecasting:
    def __init__(
        self,
        plans: Mapping[str, Plan],
        processes: Mapping[str, StrategyProcess],
        portfolios: Portfolios,
        panel: PanelWatch,
        data: RecentMarket,
        store: Database,
        outbox: Outbox,
        turn: asyncio.Lock,
    ) -> None:
        """`turn` is held while answers are on their way to the books."""
        self._plans, self._processes, self._portfolios = plans, processes, portfolios
        self._panel, self._data, self._store, self._outbox, self._turn = panel, data, store, outbox, turn
        self._announced: asyncio.Queue[BarBatch] = asyncio.Queue()
        unfinished = (marker := store.get(_ANNOUNCED)) and BarBatch.model_validate(marker)
        if unfinished and not unfinished.lockstep and self._is_in_time(unfinished):
            self._announced.put_nowait(unfinished)
        self.work = SideWork("Asking the strategies for their forecasts")

    def note_announced(self, batch: BarBatch) -> None:
        """Call it in the batch's transaction, so that a restart can finish its round."""
        self._store.put(_ANNOUNCED, batch.marker())

    @property
    def troubles(self) -> dict[str, str]:
        return {
            name: each.forecast_trouble for name, each in self._processes.items() if each.forecast_trouble
        }

    async def take(self, batch: BarBatch) -> None:
        """A replay waits for the forecasts. Live they are made in `run`."""
        if batch.lockstep:
            await self._forecast(batch)
        elif batch.watermark <= batch.round + DEADLINE_MS:  # or else every entrant has missed it
            self._announced.put_nowait(batch)

    async def run(self) -> NoReturn:
        while True:
            batch = await self._announced.get()
            with self.work.attempt():
                await self._forecast(batch)

    async def _forecast(self, batch: BarBatch) -> None:
        states = self._portfolios.states
        for name, process in self._processes.items():
            if process.forecasts is None:
                await process.wait(None)
            if process.forecasts is False and states[name].forecast_at:
                await self._commit(name, batch.round, None, None)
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
        said = None
        if not self._is_in_time(batch):
            process.forecast_trouble = "It could not be asked before the next bar, and within five minutes."
        elif not process.is_ready:
            process.forecast_trouble = "Its process was not running."
        else:
            kept = (process.late_answer or self._portfolios.states[name]).kept
            said = await process.ask_forecast(batch.round, kept)
        if said and not batch.is_in_time():
            said, process.forecast_trouble = said._replace(values={}), "Its answer took over five minutes."
        await self._commit(name, batch.round, said.values if said else {}, said.kept if said else None)

    async def _commit(self, name: str, time: int, values: dict[str, float] | None, kept: Kept | None) -> None:
        """No values miss the round, and None withdraws it from the trial.

        While a late answer waits for its bar, the strategy's state is stored with that.
        """
        version, process = self._plans[name].version, self._processes[name]
        forecast = StrategyForecast(
            portfolio=name, version=version, time=time, values=values or {}, withdrawn=values is None
        )
        async with self._turn:
            if kept and (late := process.late_answer):
                process.late_answer, kept = late._replace(kept=kept), None
            with self._store.transaction():
                self._portfolios.note_forecast(name, 0 if values is None else time, kept)
                self._outbox.append(Trades(activities={}, forecasts=[forecast]))
        await self._outbox.flush()

    def _is_in_time(self, batch: BarBatch) -> bool:
        """Once a later bar has come, the strategy may have seen prices of the round."""
        return self._data.latest.time <= batch.round and batch.is_in_time()
