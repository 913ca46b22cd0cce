"""The memory bank: all of memory's rules, with time passed in. Backtests and the service both run it."""

from remem.contracts.embedding import Embedder
from remem.contracts.memory import Briefing, BriefingRequest
from remem.market.timescale import Timescale
from remem.memory.briefing import Briefings
from remem.memory.collection import VectorCollection
from remem.memory.index.arrays import ArrayIndex
from remem.memory.index.base import Index
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.note_embeddings import NoteEmbeddings
from remem.memory.recall import Recall
from remem.memory.relative.memory import RelativeMemory
from remem.memory.slow.briefing import SlowBriefings
from remem.memory.slow.memory import SlowMemory
from remem.settings.memory import MemorySettings
from remem.settings.slow import SlowSettings


class MemoryBank(MemoryLifecycle):
    def __init__(
        self,
        settings: MemorySettings,
        timescale: Timescale,
        index: Index | None = None,
        slow: SlowSettings | None = None,
    ) -> None:
        super().__init__(settings, timescale)
        index = index or ArrayIndex()
        self.recall = self._new_recall(index, settings.neighbours)
        self.note_embeddings = NoteEmbeddings(self.repository, index)
        self.briefings = Briefings(self.repository, self.recall, self.note_embeddings)
        self.slow = SlowMemory(index, (slow or SlowSettings()).neighbours)
        self.slow_briefings = SlowBriefings(self.slow, self.layers)
        self.relative = RelativeMemory(index, self.layers)

    def _new_recall(self, index: Index, neighbours: int) -> Recall:
        return Recall(self, index, neighbours)

    @property
    def collections(self) -> list[VectorCollection]:
        """Those that decisions and debates search."""
        collections = (
            self.recall.sample,
            self.recall.promoted,
            self.slow.collection,
            self.note_embeddings.collection,
        )
        return [collection for collection in collections if collection is not None]

    def brief(self, requests: list[BriefingRequest], as_of: int | None = None) -> list[Briefing]:
        as_of = self.boundary if as_of is None else as_of
        fast = zip(self.briefings.brief(requests, as_of), requests, strict=True)
        return [self.slow_briefings.added_to(briefing, request, as_of) for briefing, request in fast]

    async def embed_pending(self, embedder: Embedder) -> None:
        """Give every note a vector from this embedder. Raises `Unavailable`, keeping what is done."""
        self.note_embeddings.use((await embedder.embed([])).embedder)
        while notes := self.note_embeddings.next_batch():
            self.note_embeddings.take(notes, await embedder.embed([note.text for note in notes]))
