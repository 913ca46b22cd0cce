"""A Qdrant server, by `qdrant-client`: one collection for each space."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from remem.memory.index.base import IndexLost, QdrantIndex, Vectors
from remem.settings.memory import QdrantSettings

_TIMEOUT_S = 5


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (ApiException, QdrantException, ValueError) as error:
        raise IndexLost(" ".join(str(error).split())[:200]) from error


class ServerIndex(QdrantIndex):
    remote = True

    def __init__(self, client: QdrantClient, prefix: str) -> None:
        self._client, self._prefix = client, f"{prefix}_"

    @classmethod
    def at(cls, settings: QdrantSettings) -> Self:
        key = settings.api_key.get_secret_value() if settings.api_key else None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
            client = QdrantClient(
                url=settings.url, api_key=key or None, timeout=_TIMEOUT_S, check_compatibility=False
            )
        return cls(client, settings.prefix)

    def reset(self, collection: str, width: int) -> None:
        with _failures():
            self._client.delete_collection(self._prefix + collection)
            self._client.create_collection(
                self._prefix + collection,
                vectors_config=models.VectorParams(size=width, distance=models.Distance.EUCLID),
                hnsw_config=models.HnswConfigDiff(m=0),  # every search is exact, so a graph would go unused
            )

    def add(self, collection: str, ids: list[int], vectors: Vectors, known_at: list[int]) -> None:
        payloads = [{"known_at": time} for time in known_at]
        batch = models.Batch(ids=list(ids), vectors=vectors.tolist(), payloads=payloads)
        with _failures():
            self._client.upsert(self._prefix + collection, batch)

    def remove(self, collection: str, ids: list[int]) -> None:
        with _failures():
            self._client.delete(self._prefix + collection, models.PointIdsList(points=list(ids)))

    def count(self, collection: str) -> int:
        with _failures():
            return self._client.count(self._prefix + collection).count

    def _search(
        self, collection: str, queries: Vectors, limit: int, as_of: int | None
    ) -> list[list[tuple[float, int]]]:
        known = None
        if as_of is not None:
            known = models.Filter(must=[models.FieldCondition(key="known_at", range=models.Range(lte=as_of))])
        exact = models.SearchParams(exact=True)
        requests = [
            models.QueryRequest(query=query, limit=limit, filter=known, params=exact, with_payload=False)
            for query in queries.tolist()
        ]
        with _failures():
            replies = self._client.query_batch_points(self._prefix + collection, requests)
        return [[(point.score, int(point.id)) for point in reply.points] for reply in replies]

    def close(self) -> None:
        self._client.close()
