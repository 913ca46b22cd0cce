"""Gathers the forecasts of one round, and stores each as soon as it is made."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from remem.contracts.feed import BarBatch, NewsItem
from remem.contracts.peers import Peers
from remem.contracts.reasoning import DebateUpdate
from remem.contracts.trial import DEADLINE_MS, Lean, Stream
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.runtime.service import retry_until_available
from remem.settings import Settings
from remem.times import MINUTE
from remem.trial import network
from remem.trial.leans import leans_of
from remem.trial.models import Spoken
from remem.trial.rules import RECALL, baselines, opinions, vote_of
from remem_reasoning.trial.entrants import EntrantVersion
from remem_reasoning.trial.networks import TrialNetworks
from remem_reasoning.trial.roster import character_entrant, network_entrant, vote_entrant
from remem_reasoning.trial.standings import SkillTable
from remem_reasoning.trial.store import ForecastGrounds, TrialStore
from remem_reasoning.trial_models import TrialModels

_MEMORY_WAIT_MS = 2 * MINUTE
_MODELS_DEADLINE_MS = DEADLINE_MS - MINUTE // 2
"""The network reads the models' words, and must be in time too."""
_SHORTEST_WAIT_S = 5.0
_PRECEDENTS_KEPT = 10
_ASKED = "trial_asked"


@dataclass(frozen=True)
class Forecasters:
    settings: Settings
    peers: Peers
    database: Database
    outbox: Outbox
    store: TrialStore
    skill: SkillTable
    models: TrialModels
    networks: TrialNetworks

    async def forecast(
        self, marker: BarBatch, first_round: int, news: Sequence[NewsItem], *, anonymous: bool
    ) -> None:
        """Of the round that `marker` announces. After a restart, what is already stored stands."""
        rounds, scale = self.store.round(marker.round), PanelScale(self.settings.timescale.interval)
        if not len(rounds) or not marker.is_in_time():
            return
        plain = {EntrantVersion(name, "baseline"): each for name, each in baselines(rounds, scale).items()}
        self._add(marker, rounds, plain)
        recalled, memory_ids = await self._recall(marker, rounds)
        grounds = ForecastGrounds(memory_ids=memory_ids)
        self._add(marker, rounds, {EntrantVersion(RECALL, "memory"): recalled}, grounds)
        await asyncio.sleep(0)
        self._add(marker, rounds, self._of_characters(rounds, recalled))
        if self._may_ask_models(marker):
            spoken = await self.models.speak(
                rounds,
                recalled,
                news,
                anonymous=anonymous,
                within_s=_seconds_left(marker, _MODELS_DEADLINE_MS),
                heard=partial(self._add_spoken, marker, memory_ids),
            )
            self._retire_models_but(spoken, marker.round)
        async with _until(marker, _MODELS_DEADLINE_MS):
            await self.networks.wait_for(first_round, marker.round)
        characters, words = self.settings.debate.characters, self.networks.words_of(marker.round)
        for hidden in self.networks.variants:
            await self._ask_network(
                marker, network.RoundReadings(rounds, recalled, characters, words), hidden
            )

    def _add(
        self,
        marker: BarBatch,
        rounds: Rounds,
        forecasts: Mapping[EntrantVersion, Floats],
        grounds: ForecastGrounds | None = None,
        leans: Sequence[Lean] = (),
    ) -> None:
        """The leans are published with the forecast, and so only once."""
        in_time = marker.is_in_time()
        with self.store.transaction():
            for entrant, row in forecasts.items():
                numbers = rounds.by_symbol(row[0]) if in_time else {}
                if self.store.add(entrant, marker.round, numbers, grounds) and leans:
                    self.outbox.append(DebateUpdate(leans=list(leans)))

    async def _recall(self, marker: BarBatch, rounds: Rounds) -> tuple[Floats, dict[str, list[int]]]:
        """Live, the others go on without a memory that does not answer."""
        found, states = None, rounds.message(0).states
        async with _until(marker, _MEMORY_WAIT_MS):
            found = await retry_until_available(
                lambda: self.peers.memory.recall_relative(marker.round, states)
            )
        if found is None:
            return np.full(rounds.members.shape, np.nan), {}
        ids = {
            symbol: each.ids[:_PRECEDENTS_KEPT] for symbol, each in zip(rounds.symbols, found, strict=True)
        }
        return np.array([[each.features[0] for each in found]]), ids

    def _of_characters(self, rounds: Rounds, recalled: Floats) -> dict[EntrantVersion, Floats]:
        characters = self.settings.debate.characters
        said = opinions(rounds, recalled, characters)
        own = {character_entrant(each): said[each.name] for each in characters}
        return own | {vote_entrant(self.settings): vote_of(said)}

    def _may_ask_models(self, marker: BarBatch) -> bool:
        """Once a round. Only a replay asks again what a kill cut short, so as to equal a backtest."""
        if self.database.get(_ASKED) == marker.round or not marker.is_in_time(_MODELS_DEADLINE_MS):
            return False
        if not marker.lockstep:
            self.database.put(_ASKED, marker.round)
        return True

    def _add_spoken(self, marker: BarBatch, memory_ids: dict[str, list[int]], spoken: list[Spoken]) -> None:
        in_time = marker.is_in_time()
        with self.store.transaction():
            for each in spoken:
                entrant, ids = EntrantVersion(each.entrant, "model", each.version), memory_ids
                grounds = ForecastGrounds(
                    reasons=each.reasons,
                    memory_ids=ids if each.reads_memory else {},
                    exchanges=each.exchanges,
                )
                if (
                    self.store.add(entrant, marker.round, each.values if in_time else {}, grounds)
                    and each.words
                ):
                    self.networks.add_words(each.words)

    def _retire_models_but(self, spoken: Sequence[Spoken], time: int) -> None:
        names = {each.entrant for each in spoken}

        def has_left(each: EntrantVersion) -> bool:
            return each.kind == "model" and each.name not in names and not self.models.sits_out(each.name)

        with self.store.transaction():
            self.store.entrants.retire(has_left, time)
            self.database.put(_ASKED, time)

    async def _ask_network(
        self, marker: BarBatch, readings: network.RoundReadings, hidden: frozenset[Stream]
    ) -> None:
        entrant, rounds = network_entrant(hidden), readings.rounds
        if (fit := self.networks.in_force(hidden, marker.round)) is None:
            self._add(marker, rounds, {entrant: np.full(rounds.members.shape, np.nan)})
            return
        card, interval = await self.skill.card(entrant), self.settings.timescale.interval

        def work_out() -> tuple[Floats, list[Lean]]:
            expected = network.forecast(fit, readings, hidden)
            return expected, [*leans_of(rounds, expected, card, interval, hidden)]

        expected, leans = await asyncio.to_thread(work_out)
        self._add(marker, rounds, {entrant: expected}, leans=leans)
        await self.outbox.flush()


def _seconds_left(marker: BarBatch, deadline_ms: int) -> float:
    """On the wall's clock."""
    return (marker.round + deadline_ms - marker.now()) / 1000 / marker.speed


@asynccontextmanager
async def _until(marker: BarBatch, deadline_ms: int) -> AsyncIterator[None]:
    """Live, gives up at the deadline. If that has passed, a quick answer is still taken."""
    left_s = max(_seconds_left(marker, deadline_ms), _SHORTEST_WAIT_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(None if marker.lockstep else left_s):
            yield
