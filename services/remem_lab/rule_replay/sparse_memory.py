"""A memory that spends nothing on an ordinary episode until a debate comes upon it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from remem.market.frame import FeatureFrame
from remem.market.timescale import Timescale
from remem.memory.episodes import EpisodeDraft
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.records import LATEST_TIME, Record
from remem.settings.memory import MemorySettings


@dataclass(slots=True)
class Episode:
    draft: EpisodeDraft
    arrives_at: int
    id: int = 0
    record: Record | None = None
    next_move: int = 0
    """While its record is outside the repository, which would age it."""


class SparseMemory(MemoryLifecycle):
    """Until it is cited, such an episode ages by the clock alone and changes no other memory."""

    def __init__(self, settings: MemorySettings, timescale: Timescale) -> None:
        super().__init__(settings, timescale)
        self._expected = defaultdict[int, list[Episode]](list)

    def expect(self, frames: Sequence[FeatureFrame]) -> list[Episode]:
        """In place of `observe`. Answers the episodes that those bars complete, in the order of their ids."""
        drafts, step = [draft for frame in frames for draft in self._maker.make(frame)], self.timescale.step
        episodes = [Episode(draft, -(-draft.known_at // step) * step) for draft in drafts]
        episodes.sort(key=lambda each: (each.arrives_at, each.draft.time, each.draft.symbol))
        for episode in episodes:
            self._expected[episode.arrives_at].append(episode)
        for time in self._expected:
            self._arriving(time)
        return episodes

    def record_of(self, episode: Episode) -> Record:
        """As it now stands."""
        if (record := episode.record) is None:
            record = episode.record = episode.draft.record()
            record.id = episode.id
            self.layers.place(record)
        if episode.next_move <= self.boundary and record.id not in self.repository.records:
            while (due := self.layers.next_move(record) or LATEST_TIME) <= self.boundary:
                self.layers.move(record, due)
            episode.next_move = due
        return record

    def keep(self, record: Record) -> None:
        """Call when a record is cited, so that it can be credited."""
        if record.id not in self.repository.records:
            self.repository.update(record)

    def _take_in_episodes(self, episodes: Iterable[Record]) -> None:
        for episode in self._expected.pop(self.boundary, ()):
            if episode.draft.is_ordinary:
                episode.id = self.repository.last_id = self.repository.last_id + 1
            else:
                episode.record, episode.next_move = episode.draft.record(), LATEST_TIME
                super()._take_in_episodes([episode.record])
