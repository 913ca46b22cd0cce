"""The synthetic demo's head start: the weeks before its trading, walked forward as a backtest's are."""

import asyncio
import os
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from remem.child import Child
from remem.contracts.feed import fetch_rounds
from remem.contracts.peers import Peers
from remem.contracts.trial import PanelInfo
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.runtime.service import retry_until_available
from remem.runtime.side_work import SideWork
from remem.scoring.rounds import Scorecard
from remem.settings import Settings
from remem.trial.past import PastTrial
from remem.trial.rules import RECALL, opinions, vote_of
from remem_reasoning.trial.entrants import EntrantVersion
from remem_reasoning.trial.roster import character_entrant, network_entrant, network_variants, vote_entrant
from remem_reasoning.trial.store import TrialStore

_POLL_S, _LONGEST_WALK_S = 0.5, 600.0


class WalkedRounds(NamedTuple):
    rounds: Rounds
    forecasts: dict[EntrantVersion, Floats]
    cards: dict[EntrantVersion, Scorecard]


def walk_forward(every_round: Rounds, start: int, settings: Settings) -> WalkedRounds:
    """Of the built-in entrants. Language models and users' strategies join with the trading."""
    trial = PastTrial(every_round, start, PanelScale(settings.timescale.interval), settings)
    rounds, characters = trial.rounds, settings.debate.characters
    recalled = trial.recalled[-len(rounds) :]
    said = opinions(rounds, recalled, characters)
    forecasts = {
        **{EntrantVersion(name, each.kind): each.forecasts for name, each in trial.baselines().items()},
        EntrantVersion(RECALL, "memory"): recalled,
        **{character_entrant(each): said[each.name] for each in characters},
        vote_entrant(settings): vote_of(said),
        **{network_entrant(hidden): trial.network(hidden) for hidden in network_variants(settings)},
    }
    cards = {entrant: Scorecard.of(rounds, each) for entrant, each in forecasts.items()}
    return WalkedRounds(rounds, forecasts, cards)


def _walk_gently(every_round: Rounds, start: int, settings: Settings) -> WalkedRounds:
    """At a low priority, beside the bot's warm-up."""
    if hasattr(os, "nice"):
        os.nice(10)
    return walk_forward(every_round, start, settings)


class HeadStart:
    def __init__(
        self, settings: Settings, peers: Peers, store: TrialStore, count_error: Callable[[], None]
    ) -> None:
        self._settings, self._peers, self._store, self._count_error = settings, peers, store, count_error
        self._turn = asyncio.Lock()
        self.work = SideWork("The forecast trial's head start")

    async def run(self) -> None:
        """Begin as soon as the feed has the rounds, while the bot still warms up."""
        while self._settings.exchange.lockstep:
            panel = await retry_until_available(self._peers.feed.panel)
            if panel.symbols and (panel.head_start_at is None or panel.last_round):
                await self.score(panel)
                return
            await asyncio.sleep(_POLL_S)

    async def score(self, panel: PanelInfo) -> None:
        """Call it before any round is stored, since it does nothing afterwards."""
        async with self._turn:
            if panel.head_start_at and panel.first_round and self._store.last_round is None:
                with self.work.attempt():
                    self._keep(await self._walk(panel.head_start_at, panel.first_round))
                if self.work.faults:
                    self._count_error()

    async def _walk(self, start: int, end: int) -> WalkedRounds:
        """The last round is still under way as the trading begins, and is scored like any live one."""
        messages = await retry_until_available(lambda: fetch_rounds(self._peers.feed, 0, end))
        known = Rounds.of_messages(messages).known_at(end - 1)
        with closing(Child(_walk_gently, quiet=True)) as child:
            return await child.ask_async(known, start, self._settings, seconds=_LONGEST_WALK_S)

    def _keep(self, walked: WalkedRounds) -> None:
        store, rounds = self._store, walked.rounds
        with store.transaction():
            store.add_rounds(map(rounds.message, range(len(rounds))))
            for row, time in enumerate(rounds.times.tolist()):
                for entrant, forecasts in walked.forecasts.items():
                    store.add(entrant, time, rounds.by_symbol(forecasts[row]))
            entrants = {each.id: each.entrant for each in store.entrants.all()}
            for forecast in store.unscored():
                card = walked.cards[entrants[forecast.entrant]]
                store.close(forecast, card[card.times == forecast.time])
