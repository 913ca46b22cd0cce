"""Any OpenAI-compatible server: Ollama, llama.cpp, vLLM and the like."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from remem.llm.provider import Embedded, ProviderError, Reply, Request, estimate_tokens, refusal
from remem.settings.feed import is_loopback
from remem.settings.reasoning import LlmSettings

MAX_REPLY_BYTES = 20_000_000
_LONGEST_STRING = 300


class OpenAiProvider:
    def __init__(self, settings: LlmSettings) -> None:
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._http = httpx.AsyncClient(
            base_url=settings.base_url,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=settings.timeout_s,
            trust_env=not is_loopback(settings.base_url),
        )
        self._max_tokens = settings.max_output_tokens

    async def chat(self, request: Request) -> Reply:
        body = {
            "model": request.model,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.prompt},
            ],
            "max_tokens": self._max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "opinions", "schema": _bounded(request.schema)},
            },
        }
        with _failures():
            reply = await self._ask("POST", "chat/completions", body)
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            text = str(choice["message"].get("content") or "")
            return Reply(
                text=text if choice.get("finish_reason") == "stop" else "",
                model=request.model,
                input_tokens=int(
                    usage.get("prompt_tokens") or estimate_tokens(request.system, request.prompt)
                ),
                output_tokens=int(usage.get("completion_tokens") or estimate_tokens(text)),
            )

    async def embed(self, model: str, texts: list[str]) -> Embedded:
        with _failures():
            reply = await self._ask("POST", "embeddings", {"model": model, "input": texts})
            rows = sorted(reply["data"], key=lambda row: int(row["index"]))
            return Embedded([[*map(float, row["embedding"])] for row in rows], estimate_tokens(*texts))

    async def check(self, model: str) -> None:
        with _failures():
            await self._ask("GET", "models", None)

    async def close(self) -> None:
        await self._http.aclose()

    async def _ask(self, method: str, path: str, body: object) -> Any:
        content = bytearray()
        async with self._http.stream(method, path, json=body) as reply:
            if not reply.is_success:
                wait = reply.headers.get("retry-after", "")
                raise refusal(reply.status_code, float(wait) if wait.isdecimal() else None)
            async for chunk in reply.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise ProviderError("passing", f"its answer is over {MAX_REPLY_BYTES // 10**6} MB")
        return json.loads(content)


def _bounded(schema: Any) -> Any:
    """Local servers enforce lengths as they sample, which keeps a small model from rambling to its limit."""
    if not isinstance(schema, dict):
        return schema
    bound = {"maxLength": _LONGEST_STRING} if schema.get("type") == "string" and "enum" not in schema else {}
    return {key: _bounded(value) for key, value in schema.items()} | bound


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        raise ProviderError("passing", f"it cannot be reached ({type(error).__name__})") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise ProviderError("passing", "it does not answer as an OpenAI-compatible server does") from None
