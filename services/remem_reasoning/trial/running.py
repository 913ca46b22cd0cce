"""Takes the trial from round to round, beside the debates: scores what has ended, then forecasts."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from remem.contracts.feed import BarBatch, NewsItem, round_pages
from remem.contracts.trial import PanelInfo, StrategyForecast
from remem.market.panel import OF_THE_END
from remem.runtime.service import retry_until_available, together
from remem.runtime.side_work import SideWork
from remem.settings import Settings
from remem.trial.model_prompts import NEWS_SPAN
from remem_reasoning.trial.entrants import EntrantVersion
from remem_reasoning.trial.forecasting import Forecasters
from remem_reasoning.trial.head_start import HeadStart
from remem_reasoning.trial.roster import leaving, network_variants, portfolio_entrant_name
from remem_reasoning.trial.store import ForecastGrounds

_ANNOUNCED, _FINISHED, _PANEL = "trial_announced", "trial_finished", "trial_panel"
_SCORED_AT_ONCE = 50


class RunningTrial:
    def __init__(self, forecasters: Forecasters, count_error: Callable[[], None]) -> None:
        self._forecasters, self._count_error = forecasters, count_error
        self._settings, self._peers = forecasters.settings, forecasters.peers
        self._database, self._store = forecasters.database, forecasters.store
        self._has_work, self._is_idle = asyncio.Event(), asyncio.Event()
        self._rounds = SideWork("The forecast trial's last round")
        self._scoring = SideWork("Scoring a strategy's forecast")
        self._head_start = HeadStart(self._settings, self._peers, self._store, count_error)

    @property
    def last_panel(self) -> PanelInfo:
        """As the feed told of it in the last round."""
        return PanelInfo.model_validate(self._database.get(_PANEL, {}))

    def take(self, batch: BarBatch) -> None:
        """Call it in the batch's transaction, so that a restart finds the round that it announced."""
        if news := [(each.known_at, each.model_dump_json()) for each in batch.news]:
            self._database.executemany("INSERT INTO news VALUES (?, ?)", news)
            self._database.execute("DELETE FROM news WHERE known_at < ?", (batch.time - 2 * NEWS_SPAN,))
        if batch.round and batch.round > self._database.get(_ANNOUNCED, {}).get("round", 0):
            self._database.put(_ANNOUNCED, batch.marker())
            self._database.after_commit(self._wake)

    def follow(self, settings: Settings) -> None:
        """Those that have left with a change of the entries retire at the next round."""
        self._settings = settings
        self._forecasters.models.follow(settings)
        self._forecasters.networks.variants = network_variants(settings)

    def enter(self, forecast: StrategyForecast, grounds: ForecastGrounds | None = None) -> None:
        """Call it in a transaction of the trial's store, once it is known to have been made in time."""
        name = portfolio_entrant_name(forecast.portfolio, self._settings)
        if forecast.withdrawn:
            self._store.entrants.retire(lambda each: each.name == name, forecast.time)
            return
        entrant = EntrantVersion(name, "strategy", forecast.version)
        self._store.add(entrant, forecast.time, forecast.values, grounds)
        self._database.after_commit(self._wake)

    async def run(self, *, anonymous: bool) -> None:
        self._wake()
        await together(self._work(anonymous), self._forecasters.networks.run(), self._head_start.run())

    async def wait_until_idle(self) -> None:
        await self._is_idle.wait()

    def faults(self) -> list[str]:
        own = self._rounds.faults + self._scoring.faults + self._head_start.work.faults
        return own + self._forecasters.networks.faults() + self._forecasters.models.faults()

    def _wake(self) -> None:
        self._is_idle.clear()
        self._has_work.set()

    async def _work(self, anonymous: bool) -> NoReturn:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            if announced := self._database.get(_ANNOUNCED):
                await self._try(BarBatch.model_validate(announced), anonymous)
            if not self._has_work.is_set():
                self._is_idle.set()

    async def _try(self, marker: BarBatch, anonymous: bool) -> None:
        """A failure costs the round's remaining forecasts, and does not restart the debates."""
        is_new = self._database.get(_FINISHED) != marker.round
        with (work := self._rounds if is_new else self._scoring).attempt():
            await (self._hold(marker, anonymous) if is_new else self._score())
        if work.faults:
            self._count_error()
        self._database.put(_FINISHED, marker.round)

    async def _hold(self, marker: BarBatch, anonymous: bool) -> None:
        panel = await retry_until_available(self._peers.feed.panel)
        if (first_round := panel.first_round) is None or marker.round < first_round:
            return
        await self._head_start.score(panel)
        self._database.put(_PANEL, panel.model_dump())
        await retry_until_available(lambda: self._copy_rounds(first_round, marker.round))
        with self._store.transaction():
            self._store.entrants.retire(leaving(self._settings), marker.round)
        await self._score()
        await self._forecasters.forecast(marker, first_round, self._news(marker.round), anonymous=anonymous)

    async def _copy_rounds(self, first_round: int, time: int) -> None:
        """As they were known at that time, however late it is by now."""
        async for page in round_pages(self._peers.feed, self._store.last_round or first_round, time + 1):
            with self._store.transaction():
                self._store.add_rounds(
                    each if each.time < time else each.model_copy(update=dict.fromkeys(OF_THE_END))
                    for each in page
                )

    async def _score(self) -> None:
        while forecasts := self._store.unscored()[:_SCORED_AT_ONCE]:
            cards = []
            for forecast in forecasts:
                await asyncio.sleep(0)
                cards.append(self._store.scorecard_of(forecast))
            with self._store.transaction():
                for forecast, card in zip(forecasts, cards, strict=True):
                    self._store.close(forecast, card)

    def _news(self, time: int) -> list[NewsItem]:
        query = "SELECT body FROM news WHERE known_at > ? AND known_at <= ?"
        rows = self._database.execute(query, (time - NEWS_SPAN, time))
        return [NewsItem.model_validate_json(body) for (body,) in rows]
