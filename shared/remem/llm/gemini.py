"""Gemini, by Google's `google-genai` SDK."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from google import genai
from google.genai import errors, types

from remem.llm.provider import Embedded, ProviderError, Reply, Request, estimate_tokens, refusal
from remem.settings.feed import is_loopback
from remem.settings.reasoning import LlmSettings

WIDTH = 768
_GOOGLE = "https://generativelanguage.googleapis.com/"

warnings.filterwarnings("ignore", r".* is not a valid (FinishReason|BlockedReason)")


class GeminiProvider:
    def __init__(self, settings: LlmSettings) -> None:
        options = types.HttpOptions(
            base_url=settings.base_url or _GOOGLE,
            api_version=settings.api_version,
            timeout=round(settings.timeout_s * 1000),
            async_client_args={"trust_env": not is_loopback(settings.base_url)},
        )
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._client = genai.Client(vertexai=False, api_key=key, http_options=options)
        self._max_tokens = settings.max_output_tokens

    async def chat(self, request: Request) -> Reply:
        config = types.GenerateContentConfig(
            system_instruction=request.system,
            max_output_tokens=self._max_tokens,
            response_mime_type="application/json",
            response_json_schema=request.schema,
            thinking_config=types.ThinkingConfig(thinking_level=types.ThinkingLevel.LOW),
            automatic_continuation=False,  # it has no cap, and each of its requests is billed
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        with _failures():
            response = await self._client.aio.models.generate_content(
                model=request.model, contents=request.prompt, config=config
            )
            finished = response.candidates and response.candidates[0].finish_reason == types.FinishReason.STOP
            text = response.text or ""
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        return Reply(
            text=text if finished else "",
            model=response.model_version or request.model,
            input_tokens=usage.prompt_token_count or estimate_tokens(request.system, request.prompt),
            output_tokens=(usage.candidates_token_count or estimate_tokens(text))
            + (usage.thoughts_token_count or 0),
        )

    async def embed(self, model: str, texts: list[str]) -> Embedded:
        # Bare strings would be taken as the parts of one text, and give one vector.
        contents: types.ContentListUnion = [types.Content(parts=[types.Part(text=text)]) for text in texts]
        with _failures():
            response = await self._client.aio.models.embed_content(
                model=model, contents=contents, config=types.EmbedContentConfig(output_dimensionality=WIDTH)
            )
        return Embedded([each.values or [] for each in response.embeddings or []], estimate_tokens(*texts))

    async def check(self, model: str) -> None:
        with _failures():
            await self._client.aio.models.get(model=model)

    async def close(self) -> None:
        await self._client.aio.aclose()


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except errors.APIError as error:
        raise (_quota(error) if error.code == 429 else refusal(error.code)) from None
    except Exception as error:  # the SDK lets the errors of whichever HTTP library it found pass through
        raise ProviderError("passing", f"it gave no usable answer ({type(error).__name__})") from None


def _quota(error: errors.APIError) -> ProviderError:
    """A spent daily quota may come with a delay of seconds, so the quota's name decides."""
    if "limit: 0" in str(error.message):
        return ProviderError(
            "day_quota", "the key's tier has no quota for this model; choose another llm.model"
        )
    if "PerDay" in str(error.details):
        return ProviderError("day_quota", "its quota for the day is spent")
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for detail in error.details["error"]["details"]:
            if "retryDelay" in detail:
                return refusal(429, float(detail["retryDelay"].removesuffix("s")))
    return refusal(429)
