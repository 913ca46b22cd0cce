"""What every provider offers, and the ways in which one fails."""

from typing import Any, Literal, NamedTuple, Protocol

from remem.errors import Unavailable

FailureKind = Literal["passing", "minute_quota", "day_quota", "lasting"]


class ProviderError(Unavailable):
    """Its text is our own, never the server's, which may echo a key."""

    def __init__(self, kind: FailureKind, text: str, retry_after_s: float | None = None) -> None:
        super().__init__(text)
        self.kind, self.retry_after_s = kind, retry_after_s


class Request(NamedTuple):
    model: str
    system: str
    prompt: str
    schema: dict[str, Any]


class Reply(NamedTuple):
    text: str
    """Empty if the model did not finish: blocked, cut off or silent."""
    model: str
    input_tokens: int
    output_tokens: int


class Embedded(NamedTuple):
    vectors: list[list[float]]
    input_tokens: int
    output_tokens: int = 0


class Provider(Protocol):
    """Each call is one request, and raises nothing but `ProviderError`."""

    async def chat(self, request: Request) -> Reply: ...

    async def embed(self, model: str, texts: list[str]) -> Embedded: ...

    async def check(self, model: str) -> None:
        """Ask, free of charge, whether the server answers."""

    async def close(self) -> None: ...


def refusal(status: int, retry_after_s: float | None = None) -> ProviderError:
    if status == 429:
        return ProviderError("minute_quota", "its quota for the minute is spent (HTTP 429)", retry_after_s)
    if status >= 500 or status == 408:
        return ProviderError("passing", f"it answers HTTP {status}")
    if status == 404:
        return ProviderError(
            "lasting", "it has no such model (HTTP 404); check llm.model and embedding.model"
        )
    return ProviderError(
        "lasting", f"it refuses the request (HTTP {status}); check the key, model and region"
    )


def estimate_tokens(*texts: str) -> int:
    """On the high side: numbers and JSON take more tokens than prose."""
    return sum(len(text.encode()) for text in texts) // 2 + 1
