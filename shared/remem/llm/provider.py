"""What every provider offers."""

import re
from typing import Any, NamedTuple, Protocol

CUT_OFF = "it was cut off; raise {table}.max_output_tokens, or lower {table}.reasoning_effort"
GEMINI_WIDTH = 768
"""How many numbers Gemini is asked to give for each text."""

_TOKEN = re.compile(rb" ?[A-Za-z]{1,6}|.", re.S)


class Request(NamedTuple):
    model: str
    system: str
    prompt: str
    schema: dict[str, Any]


class Reply(NamedTuple):
    text: str
    model: str
    input_tokens: int
    output_tokens: int
    fault: str = ""
    """Why the text is no answer, whatever it says: it was blocked or cut off, or the prompt was."""
    cost_usd: float | None = None
    """Where the provider tells it."""
    doubt: str = ""
    """Why the prompt may have been cut, where that is not sure enough to throw the reply away."""


class Embedded(NamedTuple):
    vectors: list[list[float]]
    input_tokens: int
    output_tokens: int = 0
    cost_usd: float | None = None


class Provider(Protocol):
    """Each call is one request, and raises nothing but `ProviderError`."""

    async def chat(self, request: Request) -> Reply: ...

    async def embed(self, model: str, texts: list[str]) -> Embedded: ...

    async def check(self, model: str) -> str:
        """Ask whether the model exists, for a few tokens at most. Returns a warning, or an empty string."""

    async def close(self) -> None: ...


def estimate_tokens(*texts: str) -> int:
    """On the high side: as for a tokenizer that splits long words and spends a token on every digit."""
    return sum(len(_TOKEN.findall(text.encode(errors="replace"))) for text in texts)
