"""The ways to turn text into vectors."""

from __future__ import annotations

import asyncio
import os
import re
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np

from remem.contracts.embedding import HASHING
from remem.contracts.reasoning import Usage
from remem.errors import Unavailable, UserError
from remem.llm.provider import GEMINI_WIDTH, Provider, estimate_tokens
from remem.settings import Settings
from remem.settings.reasoning import LlmSettings, is_nearby

if TYPE_CHECKING:
    from remem.llm.budget import Budget
    from remem.llm.client import RateLimitedClient

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_HASHED_WIDTH = 256
_ASSUMED_USD_PER_MILLION = 0.2
_FILLERS = frozenset(re.findall(r"\w+", "a an and are as at be by for in is it of on that the to was with"))


class Encoder:
    """The base of all encoders. Used directly, it names a model that this process cannot call."""

    def __init__(self, model: str, width: int | None) -> None:
        """`width` is None where only the first answer tells."""
        self.model, self.width = model, width

    async def encode(self, texts: list[str], spent: list[Usage]) -> list[list[float]]:
        raise Unavailable(f"{self.model} is out of reach")

    async def close(self) -> None:
        """Most have nothing to close."""


class HashingEncoder(Encoder):
    """Needs no model. It knows which words texts share, and nothing of their meaning."""

    def __init__(self) -> None:
        super().__init__(HASHING, _HASHED_WIDTH)

    async def encode(self, texts: list[str], spent: list[Usage]) -> list[list[float]]:
        vectors = np.zeros((len(texts), _HASHED_WIDTH))
        vectors[:, 0] = 1e-3  # a text without words still has a direction
        for vector, text in zip(vectors, texts, strict=True):
            for word in set(re.findall(r"\w+", text.casefold())) - _FILLERS:
                for salt in (b"a", b"bb"):  # two places for each word, so that one collision is no match
                    code = zlib.crc32(salt + word.removesuffix("s").encode() + salt)
                    vector[code % _HASHED_WIDTH] += 1 if code >> 16 & 1 else -1
        return list(vectors.tolist())


class LocalEncoder(Encoder):
    """An ONNX model, by fastembed."""

    def __init__(self, model: str, *, may_download: bool) -> None:
        super().__init__(model, None)
        self._may_download = may_download
        self._loaded: Any = None

    async def encode(self, texts: list[str], spent: list[Usage]) -> list[list[float]]:
        return await asyncio.to_thread(self._encode, texts)

    def _encode(self, texts: list[str]) -> list[list[float]]:
        self._loaded = self._loaded or self._load()
        return [vector.tolist() for vector in self._loaded.embed(texts, batch_size=16)]

    def _load(self) -> object:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        with suppress(ValueError):  # it is registered already
            TextEmbedding.add_custom_model(
                LOCAL_MODEL, PoolingType.MEAN, True, ModelSource(hf=LOCAL_MODEL), 384
            )
        try:
            return TextEmbedding(self.model, str(models_folder()), 1, local_files_only=not self._may_download)
        except Exception as error:  # fastembed passes on whatever its downloader and runtime raise
            raise Unavailable(f"the model {self.model} cannot be loaded ({type(error).__name__})") from None


class RemoteEncoder(Encoder):
    def __init__(self, provider: Provider, client: RateLimitedClient, model: str, width: int | None) -> None:
        super().__init__(model, width)
        self.provider, self.allowance, self._client = provider, client.allowance, client

    async def encode(self, texts: list[str], spent: list[Usage]) -> list[list[float]]:
        request = partial(self.provider.embed, self.model, texts)
        return (await self._client.call(request, (estimate_tokens(*texts), 0), spent)).vectors

    async def close(self) -> None:
        await self.provider.close()


def models_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "remem" / "models"


def open_encoder(settings: Settings, budget: Budget | None) -> Encoder:
    """Without a `budget` nothing may be spent, so a remote embedder gives way to one on this machine."""
    choice = settings.embedding
    if budget and (server := _embedding_server(settings)):
        # The HTTP clients are slow to import, and a backtest needs none.
        from remem.llm.client import RateLimitedClient
        from remem.llm.connect import open_provider

        price = choice.usd_per_million
        if price is None:
            price = (
                0 if server.provider == "openai" and is_nearby(server.base_url) else _ASSUMED_USD_PER_MILLION
            )
        server = server.model_copy(update={"input_usd_per_million": price})
        client = RateLimitedClient(server.model, budget.for_embeddings(choice.daily_calls), server)
        provider = open_provider(server, "embedding")
        width = GEMINI_WIDTH if server.provider == "gemini" else None
        return RemoteEncoder(provider, client, server.model, width)
    if choice.provider == "local":
        return LocalEncoder(choice.model or LOCAL_MODEL, may_download=True)
    on_disk = any((models_folder() / f"models--{LOCAL_MODEL.replace('/', '--')}").glob("**/model.onnx"))
    if choice.provider != "hashing" and on_disk:
        return LocalEncoder(LOCAL_MODEL, may_download=False)
    return HashingEncoder()


def _embedding_server(settings: Settings) -> LlmSettings | None:
    llm, choice = settings.llm, settings.embedding
    has_key = llm.provider == "gemini" and llm.api_key is not None
    if choice.provider == "gemini" or (choice.provider == "auto" and has_key):
        if not has_key:
            raise UserError('embedding.provider = "gemini" needs GEMINI_API_KEY. Set it, or choose "local".')
        return llm.model_copy(update={"model": choice.model or "gemini-embedding-2"})
    if choice.provider != "openai":
        return None
    if not choice.model or not (url := choice.base_url or (llm.provider == "openai" and llm.base_url)):
        raise UserError('embedding.provider = "openai" needs embedding.model and embedding.base_url.')
    key = choice.api_key or (llm.api_key if _may_share_its_key(llm, url) else None)
    return llm.model_copy(
        update={"provider": "openai", "base_url": url, "api_key": key, "model": choice.model}
    )


def _may_share_its_key(llm: LlmSettings, url: str) -> bool:
    """A provider's key goes to that provider alone. Beside a local model, a key may be the embedder's."""
    same_host = urlsplit(llm.base_url).hostname == urlsplit(url).hostname
    return llm.provider == "openai" and (same_host or is_nearby(llm.base_url))
