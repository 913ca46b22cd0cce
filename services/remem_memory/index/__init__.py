"""Nearest-neighbour search, in process or by Qdrant."""

from pathlib import Path

from remem.settings.memory import QdrantSettings
from remem_memory.index.base import Index


def open_index(settings: QdrantSettings, folder: Path) -> Index:
    """Each Qdrant library is slow to import, so only the chosen one is."""
    if settings.url:
        from remem_memory.index.server import ServerIndex

        return ServerIndex.at(settings)
    from remem_memory.index.edge import EdgeIndex

    return EdgeIndex(folder)
