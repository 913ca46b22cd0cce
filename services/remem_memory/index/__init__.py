"""Nearest-neighbour search by Qdrant: embedded, or on a server."""

from pathlib import Path

from remem.memory.index.base import Index
from remem.settings.memory import QdrantSettings


def open_index(settings: QdrantSettings, folder: Path) -> Index:
    """Each Qdrant library is slow to import, so only the chosen one is."""
    if settings.url:
        from remem_memory.index.server import ServerIndex

        return ServerIndex.at(settings)
    from remem_memory.index.edge import EdgeIndex

    return EdgeIndex(folder)
