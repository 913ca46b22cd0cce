"""The embedder, as debates and the memory service share it."""

import asyncio
from contextlib import suppress

from remem.contracts.embedding import Embeddings
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable
from remem.llm.budget import Budget
from remem.llm.encoders import HashingEncoder, RemoteEncoder, open_encoder
from remem.llm.vectors import VectorSource
from remem.runtime.database import Database
from remem.settings import Settings

_RETRY_S = 60.0


class SharedEmbedder:
    def __init__(self, settings: Settings, store: Database, budget: Budget) -> None:
        self._settings, self._store = settings, store
        self._encoder = encoder = open_encoder(settings, budget)
        self.vectors = VectorSource(encoder, store.get("fixed_vectors", {}).get(encoder.model))

    async def prepare(self, tried: asyncio.Event) -> None:
        """Embed the fixed texts, however long the embedder takes to come up."""
        while True:
            with suppress(Unavailable):
                await self.vectors.prepare(fixed_texts(self._settings.debate.characters))
                self._store.put("fixed_vectors", {self._encoder.model: self.vectors.fixed})
                tried.set()
                return
            tried.set()
            await asyncio.sleep(_RETRY_S)

    async def embed(self, texts: list[str]) -> Embeddings:
        """Its calls are spread over the day, so that a large import leaves some for the news."""
        if not self.vectors.name or not self.vectors.fixed:
            raise Unavailable("The embedder is not ready.")
        paced = not self._settings.exchange.lockstep and not all(map(self.vectors.known, texts))
        if paced and isinstance(self._encoder, RemoteEncoder) and self._encoder.allowance.pause():
            raise Unavailable("Embeddings are waiting for their share of embedding.daily_calls.")
        return Embeddings(embedder=self.vectors.name, vectors=await self.vectors.embed(texts, []))

    def faults(self) -> list[str]:
        return [f"New text is not being embedded: {self.vectors.failure}."] if self.vectors.failure else []

    def lacks(self) -> list[str]:
        if isinstance(self._encoder, HashingEncoder) and self._settings.embedding.provider == "auto":
            return ['No embedding model: notes match by words alone. Set embedding.provider = "local".']
        return []

    async def close(self) -> None:
        await self._encoder.close()
