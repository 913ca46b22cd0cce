"""How memories come, age and go, with time passed in. `MemoryBank` adds the ways to find them."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from remem.contracts.feed import NewsItem
from remem.contracts.memory import Edit, Note
from remem.contracts.reasoning import DebateUpdate, Review
from remem.market.frame import FeatureFrame
from remem.market.timescale import Timescale
from remem.memory.episodes import EpisodeMaker
from remem.memory.layers import Layers
from remem.memory.notes import news_note, note_record
from remem.memory.pins import Pins
from remem.memory.records import LATEST_TIME, Record
from remem.memory.refine import Refiner
from remem.memory.repository import MemoryRepository
from remem.settings.memory import MemorySettings

BEGINNING = -LATEST_TIME
"""The boundary of a bank that has never advanced."""
_STEPS_BETWEEN_REFINES = 24
_KEY = attrgetter("key")


@dataclass
class _Arrivals:
    episodes: list[Record] = field(default_factory=list)
    notes: list[Record] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)


class MemoryLifecycle:
    """Data may be given ahead of time. It enters at the first boundary at which it is known."""

    def __init__(self, settings: MemorySettings, timescale: Timescale) -> None:
        self.timescale = timescale
        self.boundary = BEGINNING
        self.last_episodes: dict[str, int] = {}
        """The time of each symbol's newest episode."""
        self.layers = Layers(timescale, settings.layered)
        self.repository = MemoryRepository(self.layers)
        self.refiner = Refiner(self.repository)
        self._refines = settings.refine
        self._pins = Pins(self.repository)
        self._maker = EpisodeMaker(self.layers)
        self._arrivals: dict[int, _Arrivals] = {}
        self._arrival_times: list[int] = []

    def observe(self, frame: FeatureFrame) -> None:
        """Take a symbol's bars: all at once, or piece by piece in order."""
        episodes = self._maker.make(frame)
        for row in np.flatnonzero(episodes.time > self.last_episodes.get(frame.symbol, BEGINNING)).tolist():
            episode = episodes.record(row)
            self._arriving(episode.known_at).episodes.append(episode)

    def record(self, key: int) -> Record | None:
        """The memory with this id, unless the bank has no more use for it."""
        return self.repository.records.get(key)

    def add_notes(self, notes: Iterable[Note]) -> None:
        for note in notes:
            self._expect(note, 0)

    def add_news(self, items: Iterable[NewsItem]) -> None:
        self.add_notes(map(news_note, items))

    def learn(self, update: DebateUpdate) -> None:
        """An update that is made on a boundary's bar comes after that boundary, and so waits for the next."""
        for note in update.notes:
            self._expect(note, 1)
        for review in update.reviews:
            self._arriving(review.known_at + 1).reviews.append(review)

    def advance(self, boundary: int) -> list[Edit]:
        """Let time pass, and return what Refine did meanwhile. One long step equals many short ones."""
        boundary = self.timescale.boundary(boundary)
        edits = []
        while self.boundary < boundary:
            self.boundary = min(self.next_stop(), boundary)
            self.repository.age(self.boundary)
            due = self.boundary in self._arrivals
            self._take_in(self._arrivals.pop(heapq.heappop(self._arrival_times)) if due else _Arrivals())
            self.repository.age(self.boundary)
            if self._refines and self.boundary % (_STEPS_BETWEEN_REFINES * self.timescale.step) == 0:
                edits += self.refiner.refine(self.boundary)
        return edits

    def next_stop(self) -> int:
        """The next boundary at which something arrives or Refine runs."""
        period = _STEPS_BETWEEN_REFINES * self.timescale.step
        refine_at = (self.boundary // period + 1) * period if self.repository.records else LATEST_TIME
        return min([refine_at, *self._arrival_times[:1]])

    def _expect(self, note: Note, delay: int) -> None:
        record = note_record(note, self.boundary)
        self._arriving(record.known_at + delay).notes.append(record)

    def due(self, time: int) -> int:
        """The first boundary at or after `time` that the bank has not yet reached."""
        return self.timescale.boundary(max(time, self.boundary + 1) + self.timescale.step - 1)

    def _arriving(self, time: int) -> _Arrivals:
        due = self.due(time)
        if due not in self._arrivals:
            self._arrivals[due] = _Arrivals()
            heapq.heappush(self._arrival_times, due)
        return self._arrivals[due]

    def _take_in(self, arrivals: _Arrivals) -> None:
        """Store the arrivals, sorted so that their ids do not depend on the order of delivery."""
        self._take_in_episodes(sorted(arrivals.episodes, key=_KEY))
        for note in sorted(arrivals.notes, key=_KEY):
            self.repository.add(note)
        for review in sorted(arrivals.reviews, key=lambda it: (it.known_at, it.debate_id, it.symbol)):
            self._credit(review)

    def _take_in_episodes(self, episodes: Iterable[Record]) -> None:
        for episode in episodes:
            self.last_episodes[episode.symbols[0]] = episode.time
            if self.repository.add(episode) is episode and episode.promoted:
                self._pins.consider(episode, episode.known_at)

    def _credit(self, review: Review) -> None:
        """Signals within one horizon are judged on the same move, so only the first of them counts."""
        if review.right is None:
            return
        for key in review.cited:
            record = self.record(key)
            if record is None or not record.live:
                continue
            if record.judged_at is None or review.known_at - record.judged_at >= self.timescale.horizon:
                record.judged_at = review.known_at
                self.layers.credit(record, self.boundary, review.right, review.debate_id)
                self.repository.update(record)
