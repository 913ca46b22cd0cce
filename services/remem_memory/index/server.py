"""A Qdrant server, by `qdrant-client`: one collection for each space."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from remem.errors import Unavailable
from remem.memory.index.base import IndexLost, QdrantIndex, Vectors
from remem.settings.memory import QdrantSettings

_TIMEOUT_S = 5
_REFUSALS = (400, 401, 403, 413, 422, 429)


class ServerIndex(QdrantIndex):
    remote = True

    def __init__(self, client: QdrantClient, prefix: str) -> None:
        self._client, self._prefix = client, f"{prefix}_"
        self._refusals: dict[str, str] = {}

    @classmethod
    def at(cls, settings: QdrantSettings) -> Self:
        key = settings.api_key.get_secret_value() if settings.api_key else None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
            client = QdrantClient(
                url=settings.url, api_key=key or None, timeout=_TIMEOUT_S, check_compatibility=False
            )
        return cls(client, settings.prefix)

    def refusals(self) -> list[str]:
        return list(self._refusals.values())

    @contextmanager
    def _trying_to(self, action: str) -> Iterator[None]:
        """A refusal leaves the collection as it was, and building it again would not help."""
        try:
            yield
        except (ApiException, QdrantException, ValueError) as error:
            detail = " ".join(str(error).split())[:200]
            refused = isinstance(error, UnexpectedResponse) and error.status_code in _REFUSALS
            if not refused and not isinstance(error, ResourceExhaustedResponse):
                raise IndexLost(detail) from error
            self._refusals[action] = (
                f"Qdrant refuses to {action}. Check qdrant.api_key and the server's limits. It said: {detail}"
            )
            raise Unavailable(self._refusals[action]) from error
        self._refusals.pop(action, None)

    def ping(self) -> None:
        with self._trying_to("list its collections"):
            self._client.get_collections()

    def reset(self, collection: str, width: int) -> None:
        with self._trying_to("create a collection"):
            self._client.delete_collection(self._prefix + collection)
            self._client.create_collection(
                self._prefix + collection,
                vectors_config=models.VectorParams(size=width, distance=models.Distance.EUCLID),
                hnsw_config=models.HnswConfigDiff(m=0),  # every search is exact, so a graph would go unused
            )
            # Qdrant Cloud's strict mode refuses to filter on a field that has no index.
            self._client.create_payload_index(
                self._prefix + collection, "known_at", models.PayloadSchemaType.INTEGER
            )

    def add(self, collection: str, ids: list[int], vectors: Vectors, known_at: list[int]) -> None:
        payloads = [{"known_at": time} for time in known_at]
        batch = models.Batch(ids=list(ids), vectors=vectors.tolist(), payloads=payloads)
        with self._trying_to("store points"):
            self._client.upsert(self._prefix + collection, batch)

    def remove(self, collection: str, ids: list[int]) -> None:
        with self._trying_to("delete points"):
            self._client.delete(self._prefix + collection, models.PointIdsList(points=list(ids)))

    def count(self, collection: str) -> int:
        with self._trying_to("count points"):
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
        with self._trying_to("search"):
            replies = self._client.query_batch_points(self._prefix + collection, requests)
        return [[(point.score, int(point.id)) for point in reply.points] for reply in replies]

    def close(self) -> None:
        self._client.close()
