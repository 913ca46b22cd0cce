"""Qdrant Edge, the embedded engine: one shard for each space."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import qdrant_edge as edge

from remem.memory.index.base import IndexLost, QdrantIndex, Vectors


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Edge raises nothing narrower
        raise IndexLost(str(error)) from error


class EdgeIndex(QdrantIndex):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shards: dict[str, edge.EdgeShard] = {}

    def reset(self, collection: str, width: int) -> None:
        self._close(collection)
        path = self._folder / collection
        shutil.rmtree(path, ignore_errors=True)
        vectors = edge.EdgeVectorParams(size=width, distance=edge.Distance.Euclid)
        with _failures():
            path.mkdir(parents=True)
            config = edge.EdgeConfig(vectors=vectors, max_search_threads=1)
            self._shards[collection] = edge.EdgeShard.create(str(path), config)
            # Without this index, a search as of an earlier time is over ten times slower.
            by_time = edge.UpdateOperation.create_field_index("known_at", edge.PayloadSchemaType.Integer)
            self._shards[collection].update(by_time)

    def add(self, collection: str, ids: list[int], vectors: Vectors, known_at: list[int]) -> None:
        points = [
            edge.Point(key, vector, {"known_at": time})
            for key, vector, time in zip(ids, vectors.tolist(), known_at, strict=True)
        ]
        with _failures():
            self._shards[collection].update(edge.UpdateOperation.upsert_points(points))

    def remove(self, collection: str, ids: list[int]) -> None:
        with _failures():
            self._shards[collection].update(edge.UpdateOperation.delete_points(list(ids)))

    def count(self, collection: str) -> int:
        if not (self._folder / collection).is_dir():
            raise IndexLost("its folder is gone")
        with _failures():
            return int(self._shards[collection].info().points_count)

    def _search(
        self, collection: str, queries: Vectors, limit: int, as_of: int | None
    ) -> list[list[tuple[float, int]]]:
        known = None
        if as_of is not None:
            known = edge.Filter(must=[edge.FieldCondition("known_at", range=edge.RangeFloat(lte=as_of))])
        exact = edge.SearchParams(exact=True)
        requests = [
            edge.QueryRequest(limit, query=edge.Query.Nearest(query), filter=known, params=exact)
            for query in queries.tolist()
        ]
        with _failures():
            found = [self._shards[collection].query(request) for request in requests]
        return [[(point.score, int(str(point.id))) for point in row] for row in found]

    def close(self) -> None:
        for collection in list(self._shards):
            self._close(collection)

    def _close(self, collection: str) -> None:
        with suppress(IndexLost), _failures():
            self._shards.pop(collection).close()
