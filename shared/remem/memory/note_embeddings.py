"""The notes' embeddings. All of them come from one embedder at a time."""

from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from remem.contracts.embedding import HASHING, Embeddings
from remem.memory.collection import VectorCollection
from remem.memory.index.base import Index, Vectors
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository

_STEPS = 512
_BATCH = 64


def text_vector(embedding: ArrayLike) -> Vectors:
    """Normalise an embedding, so that distance ranks as the cosine does, and round it for the index."""
    vector = np.asarray(embedding, dtype=np.float64)
    return np.rint(vector * (_STEPS / (np.linalg.norm(vector) or 1))).astype(np.float32)


class NoteEmbeddings:
    def __init__(self, repository: MemoryRepository, index: Index) -> None:
        self._repository, self._index = repository, index
        self.embedder = ""
        self.vectors: dict[int, Vectors] = {}
        self.waiting: dict[int, Record] = {}
        """The live notes that have no vector yet."""
        self.collection: VectorCollection | None = None
        repository.watchers.append(self._notice)

    def use(self, embedder: str) -> None:
        """Another embedder's vectors mean something else, even at the same width: start again."""
        if embedder != self.embedder:
            self.waiting = {
                key: self._repository.records[key] for key in sorted([*self.vectors, *self.waiting])
            }
            self.embedder, self.vectors, self.collection = embedder, {}, None

    @property
    def know_meanings(self) -> bool:
        return self.embedder.partition("@")[0] not in ("", HASHING)

    def next_batch(self) -> list[Record]:
        """The newest first, since they matter most."""
        return list(islice(reversed(self.waiting.values()), _BATCH))

    def take(self, records: list[Record], embeddings: Embeddings) -> None:
        self.use(embeddings.embedder)
        for record, embedding in zip(records, embeddings.vectors, strict=True):
            if self.waiting.get(record.id) is record:  # it may have been corrected meanwhile
                self.put(record.id, text_vector(embedding))

    def put(self, key: int, vector: Vectors) -> None:
        if record := self.waiting.pop(key, None):
            if self.collection is None:
                self.collection = VectorCollection(self._index, "notes", len(vector), self._stack)
            self.vectors[key] = vector
            self.collection.include(record, True)

    def query(self, embedding: list[float] | None, embedder: str) -> Vectors | None:
        """The query as an index vector, or None if it cannot be compared with the notes' vectors."""
        if not embedding or embedder != self.embedder or not self.vectors:
            return None
        return text_vector(embedding) if len(embedding) == len(next(iter(self.vectors.values()))) else None

    def relevancy(self, key: int, query: Vectors) -> float:
        """The cosine, or 0 where it is negative or the note has no vector yet."""
        vector = self.vectors.get(key)
        return 0.0 if vector is None else min(max(float(vector @ query) / _STEPS**2, 0.0), 1.0)

    def _stack(self, records: list[Record]) -> Vectors:
        return np.array([self.vectors[record.id] for record in records])

    def _notice(self, record: Record) -> None:
        if record.result:
            return
        if not record.live:
            self.waiting.pop(record.id, None)
            if self.vectors.pop(record.id, None) is not None and self.collection is not None:
                self.collection.include(record, False)
        elif record.id not in self.vectors:
            self.waiting[record.id] = record
