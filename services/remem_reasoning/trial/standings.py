"""Each entrant's skill. Scores are read from the store once, and judged again only after a change."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from prometheus_client import Gauge

from remem.contracts.trial import REVERSAL, EntrantSkill, HeadToHead, PanelInfo, SkillBand, TrialStandings
from remem.market.candles import Floats
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import band_of, best_first, comparisons_like, head_to_head, skill_of
from remem.times import NEVER
from remem_reasoning.trial.entrants import Enrolment, EntrantVersion
from remem_reasoning.trial.store import TrialStore

SCORE = Gauge("remem_skill_score", "An entrant's mean score in the forecast trial", ["entrant"])
LOW = Gauge("remem_skill_low", "The low end of that score's interval", ["entrant"])
HIGH = Gauge("remem_skill_high", "The high end of that score's interval", ["entrant"])
LEAD_LOW = Gauge("remem_skill_lead_low", "The low end of its lead over reversal", ["entrant"])
LEAD_HIGH = Gauge("remem_skill_lead_high", "The high end of its lead over reversal", ["entrant"])
ROUNDS = Gauge("remem_skill_rounds", "Rounds on which an entrant was scored", ["entrant"])
MISSED = Gauge("remem_skill_missed", "Rounds that an entrant missed", ["entrant"])
FEE = Gauge("remem_skill_break_even_fee_bps", "The cost of a fill that would use up its gains", ["entrant"])

_SCORES_AT_ONCE = 1_000
_BANDS_KEPT = 4
_NO_SCORES = np.empty((0, 5))
"""A row holds one round of `Scorecard.columns`."""


@dataclass
class _Judged:
    """The trial at one revision of its store."""

    revision: int = -1
    rounds: int = 0
    cards: dict[str, Scorecard] = field(default_factory=dict)
    skills: list[EntrantSkill] = field(default_factory=list)
    ids: dict[str, int] = field(default_factory=dict)
    retired: list[str] = field(default_factory=list)
    bands: dict[int, list[SkillBand]] = field(default_factory=dict)
    """By their number of points."""


class SkillTable:
    def __init__(self, store: TrialStore, round_ms: int) -> None:
        self._store, self._round_ms = store, round_ms
        self._scores: dict[int, Floats] = defaultdict(lambda: _NO_SCORES)
        self._ended: list[int] = []
        self._judged, self._turn = _Judged(), asyncio.Lock()

    async def standings(self, panel: PanelInfo) -> TrialStandings:
        judged = await self._current()
        return TrialStandings(
            items=judged.skills,
            panel=panel,
            round_ms=self._round_ms,
            rounds=judged.rounds,
            ids=judged.ids,
            retired=judged.retired,
        )

    async def bands(self, points: int) -> list[SkillBand]:
        judged = await self._current()
        if (bands := judged.bands.get(points)) is None:
            bands = await asyncio.to_thread(_bands, judged, self._round_ms, points)
            if len(judged.bands) < _BANDS_KEPT:
                judged.bands[points] = bands
        return bands

    async def head_to_head(self, name: str, other: str) -> HeadToHead:
        judged = await self._current()
        for each in {name, other} - judged.cards.keys():
            self._store.entrants.named(each)  # raises, unless it has entered this very moment
        own, theirs = (judged.cards.get(each, _card_of(_NO_SCORES)) for each in (name, other))
        count = comparisons_like(name, other, len(judged.cards))
        return await asyncio.to_thread(head_to_head, own, theirs, count)

    async def card(self, entrant: EntrantVersion) -> Scorecard:
        """Without its missed rounds."""
        number = next((each.id for each in self._store.entrants.all() if each.entrant == entrant), None)
        async with self._turn:
            return _card_of(_NO_SCORES) if number is None else await self._read(number)

    async def update_gauges(self) -> None:
        judged, gauges = await self._current(), (SCORE, LOW, HIGH, LEAD_LOW, LEAD_HIGH, ROUNDS, MISSED, FEE)
        for gauge in gauges:
            gauge.clear()
        for each in judged.skills:
            ends = *each.interval, *each.lead_interval
            figures = each.score, *ends, each.rounds, each.missed, each.break_even_fee_bps
            for gauge, figure in zip(gauges, figures, strict=True):
                if figure is not None and each.name not in judged.retired:
                    gauge.labels(each.name).set(figure)

    async def _current(self) -> _Judged:
        async with self._turn:
            if self._judged.revision != self._store.revision:
                self._judged = await self._judge()
            return self._judged

    async def _judge(self) -> _Judged:
        store, revision = self._store, self._store.revision
        entrants, ended = store.entrants.all(), self._ended
        ended += store.ended_rounds(after=ended[-1] if ended else -NEVER)
        waiting = [forecast.entrant for forecast in store.unscored()]
        cards = {}
        for each in entrants:
            card, first = await self._read(each.id), store.first_round_of(each.id) or NEVER
            asked = bisect_left(ended, each.retired_at or NEVER) - bisect_left(ended, first)
            missed = asked - len(card.times) - waiting.count(each.id)
            cards[each.name] = replace(card, missed=max(missed, 0))
        skills = await asyncio.to_thread(_skills, entrants, cards) if entrants else []
        retired = [each.name for each in entrants if each.retired_at is not None]
        return _Judged(
            revision, len(ended), cards, skills, {each.name: each.id for each in entrants}, retired
        )

    async def _read(self, entrant: int) -> Scorecard:
        rows = self._scores[entrant]
        while page := self._store.scores(entrant, int(rows[-1, 0]) if len(rows) else -NEVER, _SCORES_AT_ONCE):
            rows = self._scores[entrant] = np.concatenate([rows, page])
            await asyncio.sleep(0)
        return _card_of(rows)


def _card_of(rows: Floats) -> Scorecard:
    times, scores, gains, turnovers, late_gains = np.ascontiguousarray(rows.T)
    return Scorecard(times.astype(np.int64), scores, gains, turnovers, late_gains)


def _skills(entrants: Sequence[Enrolment], cards: dict[str, Scorecard]) -> list[EntrantSkill]:
    reversal = cards.get(REVERSAL, _card_of(_NO_SCORES))
    skills = [
        skill_of(each.name, each.entrant.kind, cards[each.name], reversal, len(cards)) for each in entrants
    ]
    return best_first(skills)


def _bands(judged: _Judged, round_ms: int, points: int) -> list[SkillBand]:
    cards = judged.cards
    return [band_of(each.name, cards[each.name], round_ms, len(cards), points) for each in judged.skills]
