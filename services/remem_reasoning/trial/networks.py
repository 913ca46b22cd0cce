"""The trial's networks: each is fitted in a child process during the round before its cut, and stored."""

import asyncio
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import NoReturn

import structlog

from remem.child import Child
from remem.contracts.feed import round_pages
from remem.contracts.peers import Peers
from remem.contracts.trial import Stream, Words
from remem.errors import Unavailable, described
from remem.market.panel import REMEMBERED, PanelScale
from remem.policy.ranking.network import RankingCard, RankingNetwork
from remem.runtime.database import Database
from remem.runtime.integrity import is_store_failure
from remem.settings import Settings
from remem.trial.network import LEARNT_FROM, cuts_until, name_of
from remem_reasoning.trial.fitting import ROUND_PAGE, FitJob, fit_variants
from remem_reasoning.trial.roster import network_variants, vote_version

log = structlog.get_logger()

_POLL_S, _LONGEST_PAUSE_S, _LONGEST_FIT_S = 2.0, 600.0, 3_600.0
_FAILURES_WAITED_OUT = 3
_MEANWHILE = "Its last fit stays in force, if it has one."


class TrialNetworks:
    def __init__(
        self, settings: Settings, peers: Peers, database: Database, count_error: Callable[[], None]
    ) -> None:
        self._settings, self._peers, self._database = settings, peers, database
        self._count_error, self._length = count_error, PanelScale(settings.timescale.interval).round
        self.variants = network_variants(settings)
        self._recipe = f"{settings.training.seed} {vote_version(settings)}"
        """A fit that was made with other settings is made again."""
        self._failures, self._failure, self._is_late = 0, "", False
        self._look_again, self._tried = asyncio.Event(), asyncio.Event()

    async def run(self) -> NoReturn:
        while True:
            self._look_again.clear()
            await self._try_to_fit()
            self._tried.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_POLL_S * 2 ** min(self._failures, 10), _LONGEST_PAUSE_S)):
                    await self._look_again.wait()

    async def wait_for(self, first_round: int, time: int) -> None:
        """Until the fits for that round are stored, or keep failing. Live, an older fit will do."""
        cut, lockstep = int(cuts_until(first_round, time)[-1]), self._settings.exchange.lockstep
        self._look_again.set()
        self._is_late = bool(self._lacking(cut))
        while self._lacking(cut) and self._failures < _FAILURES_WAITED_OUT:
            if not lockstep and all(self.in_force(hidden, time) for hidden in self.variants):
                return
            self._tried.clear()
            await self._tried.wait()

    def in_force(self, hidden: frozenset[Stream], time: int) -> RankingNetwork | None:
        query = "SELECT card, weights FROM fits WHERE name = ? AND cut <= ? ORDER BY cut DESC LIMIT 1"
        card, weights = self._database.execute(query, (name_of(hidden), time)).fetchone() or (None, None)
        if card is None or weights is None:
            return None
        return RankingNetwork.decoded(RankingCard.model_validate_json(card), zlib.decompress(weights))

    def add_words(self, words: Words) -> None:
        self._database.execute(
            "INSERT OR IGNORE INTO words VALUES (?, ?)", (words.time, words.model_dump_json())
        )

    def words_of(self, time: int) -> list[Words]:
        return [Words.model_validate_json(body) for body in self._words(time, time + 1)]

    def faults(self) -> list[str]:
        failed = (
            f"The trial's network could not be fitted ({self._failure}), and is tried again. {_MEANWHILE}"
        )
        return [failed] if self._failure else []

    def delays(self) -> list[str]:
        is_late = self._is_late and not self._failure and not self._settings.exchange.lockstep
        return [f"The trial's network is still being fitted. {_MEANWHILE}"] if is_late else []

    async def _try_to_fit(self) -> None:
        try:
            for cut in await self._cuts_due():
                if variants := self._lacking(cut):
                    await self._fit(cut, variants)
        except Unavailable:
            return
        except Exception as error:
            if is_store_failure(error):
                raise
            self._failures, self._failure = self._failures + 1, described(error)
            self._count_error()
            log.warning("The trial's network could not be fitted", error=self._failure)

    async def _cuts_due(self) -> list[int]:
        """Those of the round under way, and of the next."""
        panel = await self._peers.feed.panel()
        if (first := panel.first_round) is None or (last := panel.last_round) is None:
            return []
        times = [time for time in (last, last + self._length) if time >= first]
        return sorted({int(cuts_until(first, time)[-1]) for time in times})

    def _lacking(self, cut: int) -> list[frozenset[Stream]]:
        query = "SELECT name FROM fits WHERE cut = ? AND recipe = ?"
        stored = {name for (name,) in self._database.execute(query, (cut, self._recipe))}
        return [hidden for hidden in self.variants if name_of(hidden) not in stored]

    async def _fit(self, cut: int, variants: Sequence[frozenset[Stream]]) -> None:
        job = await self._job(cut, variants)
        with closing(Child(fit_variants, quiet=True)) as child:
            fits = await child.ask_async(job, seconds=_LONGEST_FIT_S)
        rows = [
            (name_of(hidden), cut, self._recipe, *_columns(fit))
            for hidden, fit in zip(variants, fits, strict=True)
        ]
        with self._database.transaction():
            self._database.executemany("REPLACE INTO fits VALUES (?, ?, ?, ?, ?)", rows)
            self._database.execute("DELETE FROM words WHERE time < ?", (cut - LEARNT_FROM,))
        self._failures, self._failure, self._is_late = 0, "", False

    async def _job(self, cut: int, variants: Sequence[frozenset[Stream]]) -> FitJob:
        pages, words = [], []
        start = cut - LEARNT_FROM - REMEMBERED - self._length
        async for page in round_pages(self._peers.feed, start, cut - self._length):
            pages.append(ROUND_PAGE.dump_json(page))
            words += self._words(page[0].time, page[-1].time + 1)
        characters, seed = self._settings.debate.characters, self._settings.training.seed
        return FitJob(cut, pages, words, characters, seed, variants)

    def _words(self, start: int, end: int) -> list[str]:
        query = "SELECT body FROM words WHERE time >= ? AND time < ? ORDER BY time"
        return [body for (body,) in self._database.execute(query, (start, end))]


def _columns(fit: RankingNetwork | None) -> tuple[str | None, bytes | None]:
    """Plain weights may end in a run of zeros, which `remem verify` would take for damage."""
    return (fit.card.model_dump_json(), zlib.compress(fit.encoded())) if fit else (None, None)
