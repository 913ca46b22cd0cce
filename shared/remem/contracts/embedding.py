"""Text embeddings. Reasoning owns the embedders and their budget; memory asks it."""

from typing import Protocol

from remem.contracts.common import Message

HASHING = "hashing"
"""The embedder that needs no model, and so knows no meanings."""


class Embeddings(Message):
    embedder: str
    """Model and width, such as "gemini-embedding-2@768". Vectors from two embedders never mix."""
    vectors: list[list[float]]
    """Unit length, one per text."""


class Embedder(Protocol):
    async def embed(self, texts: list[str]) -> Embeddings:
        """An empty list costs nothing and still names the embedder. Raises `Unavailable`."""
