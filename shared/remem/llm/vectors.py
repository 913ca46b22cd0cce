"""Checks and normalises an encoder's embeddings, and caches those of the fixed texts."""

from collections.abc import Sequence

import numpy as np

from remem.contracts.reasoning import Usage
from remem.errors import Unavailable
from remem.llm.encoders import Encoder

_BATCH = 100
_LONGEST_TEXT = 4_000


class VectorSource:
    def __init__(self, encoder: Encoder, fixed: dict[str, list[float]] | None = None) -> None:
        """`fixed` holds what this encoder made of the fixed texts before."""
        self.encoder, self.fixed = encoder, fixed or {}
        self._width = encoder.width
        self.failure = ""

    @property
    def name(self) -> str:
        """Empty until the width is known."""
        return f"{self.encoder.model}@{self._width}" if self._width else ""

    def known(self, text: str) -> list[float] | None:
        return self.fixed.get(text) if self._width else None

    async def prepare(self, texts: Sequence[str]) -> None:
        """Embed the fixed texts that are not at hand. Raises `Unavailable`."""
        if self._width is None:
            await self.embed(list(texts[:1]), [])
        self.fixed = {text: vector for text, vector in self.fixed.items() if len(vector) == self._width}
        missing = [text for text in texts if text not in self.fixed]
        self.fixed |= zip(missing, await self.embed(missing, []), strict=True)

    async def of_verdicts(self, texts: list[str]) -> tuple[Sequence[list[float] | None], Usage]:
        spent: list[Usage] = []
        try:
            return await self.embed(texts, spent), sum(spent, Usage())
        except Unavailable:
            return [None] * len(texts), sum(spent, Usage())

    async def embed(self, texts: list[str], spent: list[Usage]) -> list[list[float]]:
        new = [text for text in dict.fromkeys(texts) if not self.known(text)]
        found: dict[str, list[float]] = {}
        try:
            for first in range(0, len(new), _BATCH):
                batch = new[first : first + _BATCH]
                vectors = await self.encoder.encode([text[:_LONGEST_TEXT] or "-" for text in batch], spent)
                found |= zip(batch, self._checked(vectors, len(batch)), strict=True)
                self.failure = ""
        except Unavailable as error:
            self.failure = str(error)
            raise
        return [found.get(text) or self.fixed[text] for text in texts]

    def _checked(self, vectors: list[list[float]], count: int) -> list[list[float]]:
        widths = {len(vector) for vector in vectors}
        if len(vectors) != count or len(widths) != 1 or self._width not in (None, *widths):
            raise Unavailable("it answered with the wrong number or width of vectors")
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(norms) & (norms > 0)).all():
            raise Unavailable("it answered with vectors that are empty or not numbers")
        self._width = widths.pop()
        return list((np.array(vectors) / norms).round(5).tolist())
