"""Gemini, by Google's `google-genai` SDK."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx2
from google import genai
from google.genai import errors, types

from remem.llm.dialect import Dialect, Feature, accepted_effort, ways_to_send
from remem.llm.failures import Failures, ProviderError
from remem.llm.provider import CUT_OFF, GEMINI_WIDTH, Embedded, Reply, Request, estimate_tokens
from remem.runtime.database import Database
from remem.runtime.http import connection_options
from remem.settings.reasoning import LlmSettings

_GOOGLE = "https://generativelanguage.googleapis.com"
_THINKING_LEVELS = {"": "low", "none": "minimal", "xhigh": "high"}

warnings.filterwarnings("ignore", r".* is not a valid (FinishReason|BlockedReason)")


class GeminiProvider:
    def __init__(self, settings: LlmSettings, table: str, database: Database | None) -> None:
        self._url = url = settings.base_url or _GOOGLE
        connection = connection_options(url) | {"follow_redirects": False}  # the key would go along
        options = types.HttpOptions(
            base_url=url,
            api_version=settings.api_version,
            client_args=connection,
            async_client_args=connection,
        )
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._client = genai.Client(vertexai=False, api_key=key, http_options=options)
        self._settings, self._table = settings, table
        self._level = _THINKING_LEVELS.get(settings.reasoning_effort, settings.reasoning_effort)
        self._failures, self._dialect = Failures(settings, table), Dialect(url, settings, database)

    async def chat(self, request: Request) -> Reply:
        wanted: set[Feature] = {"system_message", "schema", "json_mode", *ways_to_send(self._level)}
        if self._settings.temperature is not None:
            wanted.add("temperature")
        features = self._dialect.features(request.model, wanted)
        prompt = request.prompt if "system_message" in features else f"{request.system}\n\n{request.prompt}"
        with self._explained(request.model, features):
            response = await self._client.aio.models.generate_content(
                model=request.model, contents=prompt, config=self._config(request, features)
            )
            text = response.text or ""
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        answer_tokens = usage.candidates_token_count or estimate_tokens(text)
        return Reply(
            text=text,
            model=response.model_version or request.model,
            input_tokens=usage.prompt_token_count or estimate_tokens(request.system, request.prompt),
            output_tokens=answer_tokens + (usage.thoughts_token_count or 0),
            fault=self._fault(response),
        )

    async def embed(self, model: str, texts: list[str]) -> Embedded:
        # Bare strings would be taken as the parts of one text, and give one vector.
        contents: types.ContentListUnion = [types.Content(parts=[types.Part(text=text)]) for text in texts]
        with self._explained(model, set()):
            response = await self._client.aio.models.embed_content(
                model=model,
                contents=contents,
                config=types.EmbedContentConfig(output_dimensionality=GEMINI_WIDTH),
            )
        return Embedded([each.values or [] for each in response.embeddings or []], estimate_tokens(*texts))

    async def check(self, model: str) -> str:
        with self._explained(model, set()):
            await self._client.aio.models.get(model=model)
        return ""

    async def close(self) -> None:
        await self._client.aio.aclose()

    def _config(self, request: Request, features: set[Feature]) -> types.GenerateContentConfig:
        level = accepted_effort(self._level, features).upper()
        thinking = types.ThinkingConfig(thinking_level=types.ThinkingLevel(level)) if level else None
        return types.GenerateContentConfig(
            system_instruction=(request.system or None) if "system_message" in features else None,
            max_output_tokens=self._settings.max_output_tokens,
            temperature=self._settings.temperature if "temperature" in features else None,
            response_mime_type="application/json" if "json_mode" in features else None,
            response_json_schema=request.schema if "schema" in features else None,
            thinking_config=thinking,
            automatic_continuation=False,  # it has no cap, and each of its requests is billed
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )

    def _fault(self, response: types.GenerateContentResponse) -> str:
        if not response.candidates:
            blocked = response.prompt_feedback and response.prompt_feedback.block_reason
            return f"the prompt was blocked ({blocked.name})" if blocked else "it was empty"
        match response.candidates[0].finish_reason:
            case types.FinishReason.STOP:
                return ""
            case types.FinishReason.MAX_TOKENS | types.FinishReason.CONTINUATION | None:
                return CUT_OFF.format(table=self._table)
            case reason:
                return f"it was blocked ({reason.name[:40]})"

    @contextmanager
    def _explained(self, model: str, features: set[Feature]) -> Iterator[None]:
        url = f"{self._url}/{self._settings.api_version}/models/{model}"
        try:
            yield
        except errors.APIError as error:
            raise self._refused(error, model, features, url) from None
        except httpx2.HTTPError as error:
            raise self._failures.unreachable(self._url, error) from None
        except Exception:  # the SDK passes on whatever its parsers raise
            raise self._failures.garbled(url) from None

    def _refused(self, error: errors.APIError, model: str, features: set[Feature], url: str) -> ProviderError:
        """A spent daily quota may come with a delay of seconds, so the quota's name decides."""
        reason = str(error.message or "")
        said = self._failures.quoted(error.code, reason)
        if feature := self._dialect.learn(model, features, error.code, reason):
            return ProviderError("form", f"it refuses {feature} {said}")
        if error.code == 429 and "limit: 0" in reason:
            advice = f"choose another {self._table}.model"
            return ProviderError("day_quota", f"the key's tier has no quota for this model {said}; {advice}")
        if error.code == 429 and "PerDay" in str(error.details):
            return ProviderError("day_quota", f"its quota for the day is spent {said}")
        return self._failures.refusal(error.code, reason, url, _retry_delay_s(error))


def _retry_delay_s(error: errors.APIError) -> float:
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for detail in error.details["error"]["details"]:
            if "retryDelay" in detail:
                return float(detail["retryDelay"].removesuffix("s"))
    return 0.0
