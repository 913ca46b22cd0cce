"""The market at one turn. It is gathered and put into words once, however many models are shown it."""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from remem.debate.evidence import BLANK, EvidenceGatherer, EvidenceSources
from remem.debate.protocol import Agenda, Transcript
from remem.debate.speakers import Case, Standpoint, Turn
from remem.debate.state import DebateState
from remem.llm.facts import Detail, Facts, Setting
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.market.timescale import Timescale
from remem.settings.reasoning import Character
from remem.trial.model_prompts import MOST_COINS, RoundFacts

_READER = Character.model_construct(name="(model)")
"""Memory ranks what it shows for a character. This one has no leaning.

No real one may have its name, so it is shown no character's notes.
"""


class BeginningRound(NamedTuple):
    round: Rounds
    """With one row."""
    recalled: Floats


class TurnSources(EvidenceSources, Protocol):
    async def round(self, time: int) -> BeginningRound | None:
        """The forecast trial's, if one begins just then."""


class SceneView(NamedTuple):
    """One way of showing a scene."""

    detail: Detail
    assets: int
    remembers: bool
    anonymous: bool


@dataclass
class Scene:
    time: int
    timescale: Timescale
    cases: list[Case]
    round: BeginningRound | None = None
    lacks: list[str] = field(default_factory=list)
    """Sentences on the services that did not answer."""
    _facts: dict[SceneView, Facts] = field(default_factory=dict)
    _tables: dict[bool, tuple[list[str], dict[str, list[str]]]] = field(default_factory=dict)

    def facts(self, view: SceneView) -> Facts:
        """Every traded symbol and coin of the panel has its name in them, whether or not it is shown."""
        if view not in self._facts:
            cases = self.cases[: view.assets]
            if not view.remembers:
                cases = [Case(case.topic, BLANK) for case in cases]
            turn = Turn(_READER, "", 1.0, self.time, 1, cases, (), Standpoint(self.timescale.horizon))
            others = [*(case.topic.symbol for case in self.cases), *self.table(remembers=False)[1]]
            setting = Setting(self.timescale, view.anonymous, 0.0)
            self._facts[view] = Facts(turn, setting, view.detail, others)
        return self._facts[view]

    def table(self, *, remembers: bool) -> tuple[list[str], dict[str, list[str]]]:
        """The panel's columns, and its cells by symbol. Both are empty unless a round begins."""
        if self.round is None:
            return [], {}
        if remembers not in self._tables:
            facts = RoundFacts(*self.round, (), PanelScale(self.timescale.interval), anonymous=False)
            columns, rows = facts.table(remembers=remembers)
            self._tables[remembers] = columns, dict([*rows.items()][:MOST_COINS])
        return self._tables[remembers]


class Scenes:
    """Keeps the newest."""

    def __init__(self, timescale: Timescale, sources: TurnSources) -> None:
        self._scale, self._sources = timescale, sources
        self._evidence = EvidenceGatherer([_READER], timescale, sources, None, in_charge=True)
        self._newest: Scene | None = None
        self._gathering = asyncio.Lock()

    async def of(self, agenda: Agenda) -> Scene:
        async with self._gathering:
            if self._newest is None or self._newest.time != agenda.time:
                self._newest = await self._gather(agenda)
            return self._newest

    async def _gather(self, agenda: Agenda) -> Scene:
        round, gathered = await self._sources.round(agenda.time), Transcript(agenda)
        topics = await self._evidence.topics(gathered, for_a_model=True)
        briefings = await self._evidence.briefings(gathered, topics, DebateState(), for_a_model=True)
        cases = [Case(topic, briefings[_READER.name, topic.symbol]) for topic in topics]
        return Scene(agenda.time, self._scale, cases, round, gathered.degraded)
