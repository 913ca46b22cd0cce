"""OpenAI and every server that speaks its protocol, by the `openai` SDK."""

import json
from contextlib import AbstractAsyncContextManager, suppress
from typing import Annotated, Any, TypeVar

import httpx2
import openai
from pydantic import BaseModel, Field

from remem.llm.cut_prompts import is_too_few, was_cut
from remem.llm.dialect import Dialect, Feature, accepted_effort, ways_to_send
from remem.llm.failures import Failures, NoSuchModel, ProviderError
from remem.llm.provider import CUT_OFF, Embedded, Reply, Request, estimate_tokens
from remem.runtime.database import Database
from remem.runtime.http import TooLarge, http_client, read_capped
from remem.settings.reasoning import LlmSettings, is_nearby

MAX_REPLY_BYTES = 20_000_000
_LONGEST_STRING, _LONGEST_LIST = 300, 5
_TOKENS_OF_A_TRIAL = 16
_PROMPT_CUT = (
    "the server read only {tokens:,} tokens of the prompt; for Ollama set OLLAMA_CONTEXT_LENGTH to "
    "{needed:,} or more, or lower {table}.max_prompt_tokens"
)


_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _CostDetails(BaseModel):
    upstream_inference_cost: _Dollars | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(default=None, lt=10**9)
    completion_tokens: int | None = Field(default=None, lt=10**9)
    total_tokens: int | None = Field(default=None, lt=10**9)
    cost: _Dollars | None = None
    """As OpenRouter reports it."""
    is_byok: bool | None = None
    """Whether the user's own key paid the provider behind it. Then `cost` is only OpenRouter's fee."""
    cost_details: _CostDetails | None = None

    @property
    def output_tokens(self) -> int:
        """Some servers count thinking only in the total, and bill it all the same."""
        after_the_prompt = (self.total_tokens or 0) - self.prompt_tokens if self.prompt_tokens else 0
        return max(self.completion_tokens or 0, after_the_prompt)

    def reported_usd(self, at_our_prices: float) -> float | None:
        if not self.is_byok:
            return self.cost
        upstream = self.cost_details.upstream_inference_cost if self.cost_details else None
        return (self.cost or 0.0) + (at_our_prices if upstream is None else upstream)


class _Billed(BaseModel):
    usage: _Usage | None = None


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning_content: object = None
    reasoning: object = None

    @property
    def text(self) -> str:
        """LM Studio may hold the thinking to the schema, and end there. Any other thinking is a draft."""
        content = self.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        thinking = self.reasoning_content or self.reasoning
        if not text.strip() and isinstance(thinking, str):
            with suppress(ValueError, RecursionError):
                return thinking if isinstance(json.loads(thinking, strict=False), dict) else text
        return text


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(_Billed):
    """The SDK's own types check nothing, and servers differ in all but these fields."""

    choices: list[_Choice] = Field(min_length=1)


class _Row(BaseModel):
    id: str = ""
    index: int = 0
    embedding: list[float] = []


class _Rows(_Billed):
    data: list[_Row] | None


Shape = TypeVar("Shape", _Completion, _Rows)


class OpenAiProvider:
    def __init__(self, settings: LlmSettings, table: str, database: Database | None) -> None:
        url = settings.base_url
        self._sdk = openai.AsyncOpenAI(
            api_key=settings.api_key.get_secret_value() if settings.api_key else "none",
            base_url=url,
            timeout=None,  # the deadline and the retries are the client's, which charges each to the budget
            max_retries=0,
            http_client=http_client(url),
        )
        self._settings, self._table = settings, table
        self._failures, self._dialect = Failures(settings, table), Dialect(url, settings, database)

    async def chat(self, request: Request) -> Reply:
        features = self._dialect.features(request.model, self._wanted())
        call = self._sdk.chat.completions.with_streaming_response.create(**self._form(request, features))
        completion = await self._read(call, _Completion, request.model, features)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        text, estimate = choice.message.text, estimate_tokens(request.system, request.prompt)
        read, written = usage.prompt_tokens or estimate, usage.output_tokens or estimate_tokens(text)
        cut = self._cut_prompt(read) if is_nearby(self._settings.base_url) else ""
        return Reply(
            text=text,
            model=request.model,
            input_tokens=read,
            output_tokens=written,
            fault=cut if cut and was_cut(read, estimate) else self._fault(choice.finish_reason),
            cost_usd=usage.reported_usd(self._settings.cost_usd(read, written)),
            doubt=cut if is_too_few(read, estimate) else "",
        )

    async def embed(self, model: str, texts: list[str]) -> Embedded:
        call = self._sdk.embeddings.with_streaming_response.create(
            model=model, input=texts, encoding_format="float"
        )
        answer, tokens = await self._read(call, _Rows, model, set()), estimate_tokens(*texts)
        rows = sorted(answer.data or [], key=lambda row: row.index)
        cost_usd = (answer.usage or _Usage()).reported_usd(self._settings.cost_usd(tokens, 0))
        return Embedded([row.embedding for row in rows], tokens, cost_usd=cost_usd)

    async def check(self, model: str) -> str:
        listed = await self._list_models()
        if {model, f"{model}:latest"} & set(listed):
            return ""
        if len(listed) == 1 and listed[0].endswith(".gguf"):
            return f"it serves {listed[0]}, under whatever name it is asked for"
        try:
            await self._try(model)
        except NoSuchModel:
            offered = ", ".join(sorted(listed, key=lambda name: (model[:4] not in name, name))[:8]) or "none"
            raise NoSuchModel(f"as {model} (it lists: {offered})", self._table) from None
        return f"it does not list {model}, but answers to that name"

    async def close(self) -> None:
        await self._sdk.close()

    async def _list_models(self) -> list[str]:
        rows = await self._read(self._sdk.models.with_streaming_response.list(), _Rows, "", set())
        return [row.id for row in rows.data or []]

    async def _try(self, model: str) -> None:
        """A list of models may leave out aliases, so only a request tells. This one is a few tokens long."""
        if self._table == "embedding":
            await self.embed(model, ["Hello"])
            return
        features: set[Feature] = {"max_tokens"}
        call = self._sdk.chat.completions.with_streaming_response.create(
            model=model, messages=[{"role": "user", "content": "Hello"}], max_tokens=_TOKENS_OF_A_TRIAL
        )
        try:
            await self._read(call, _Completion, model, features)
        except ProviderError as error:
            if error.kind != "form":  # a model that refuses a parameter exists
                raise

    def _wanted(self) -> set[Feature]:
        settings = self._settings
        wanted: set[Feature] = {"max_tokens", "system_message", "schema", "json_mode"}
        wanted |= ways_to_send(settings.reasoning_effort)
        if settings.temperature is not None:
            wanted.add("temperature")
        if is_nearby(settings.base_url):
            wanted.add("schema_bounds")
        return wanted

    def _form(self, request: Request, features: set[Feature]) -> dict[str, Any]:
        """Ollama reads only `max_tokens`, so its newer name is kept for servers that refuse it."""
        settings = self._settings
        messages = [{"role": "user", "content": f"{request.system}\n\n{request.prompt}".strip()}]
        if request.system and "system_message" in features:
            messages = [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.prompt},
            ]
        limit = "max_tokens" if "max_tokens" in features else "max_completion_tokens"
        form: dict[str, Any] = {
            "model": request.model,
            "messages": messages,
            limit: settings.max_output_tokens,
        }
        if "temperature" in features:
            form["temperature"] = settings.temperature
        if effort := accepted_effort(settings.reasoning_effort, features):
            form["reasoning_effort"] = effort
        if "schema" in features:
            schema = _bounded(request.schema) if "schema_bounds" in features else request.schema
            named = {"name": "opinions", "strict": True, "schema": schema}
            form["response_format"] = {"type": "json_schema", "json_schema": named}
        elif "json_mode" in features:
            form["response_format"] = {"type": "json_object"}
        return form

    def _cut_prompt(self, tokens_read: int) -> str:
        needed = self._settings.max_prompt_tokens + self._settings.max_output_tokens
        return _PROMPT_CUT.format(tokens=tokens_read, needed=needed, table=self._table)

    def _fault(self, finish_reason: str | None) -> str:
        if finish_reason == "length":
            return CUT_OFF.format(table=self._table)
        return f"it was blocked ({finish_reason})" if finish_reason in ("content_filter", "error") else ""

    async def _read(
        self, call: AbstractAsyncContextManager[Any], shape: type[Shape], model: str, features: set[Feature]
    ) -> Shape:
        url = self._settings.base_url
        try:
            async with call as response:
                url = str(response.url)
                body = json.loads(await read_capped(response.http_response, MAX_REPLY_BYTES))
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            refusal = (error.status_code, _reason(error.body), str(error.request.url))
            raise self._refused(model, features, *refusal, float(wait) if wait.isdecimal() else 0) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            raise self._failures.unreachable(url, error) from None
        except TooLarge:
            raise ProviderError("passing", f"its answer is over {MAX_REPLY_BYTES // 10**6} MB") from None
        except (ValueError, RecursionError):
            raise self._failures.garbled(url) from None
        if isinstance(body, dict) and body.get("error"):
            code = body["error"].get("code") if isinstance(body["error"], dict) else 404
            status = code if isinstance(code, int) else 502
            failure = self._refused(model, features, status, _reason(body), url, 0)
        else:
            with suppress(ValueError):
                return shape.model_validate(body)
            failure = self._failures.garbled(url)
        with suppress(ValueError):
            failure.cost_usd = (_Billed.model_validate(body).usage or _Usage()).reported_usd(0.0)
        raise failure

    def _refused(
        self, model: str, features: set[Feature], status: int, reason: str, url: str, wait_s: float
    ) -> ProviderError:
        if feature := self._dialect.learn(model, features, status, reason):
            return ProviderError("form", f"it refuses {feature} {self._failures.quoted(status, reason)}")
        return self._failures.refusal(status, reason, url, wait_s)


def _reason(body: object) -> str:
    """OpenRouter puts the words of the provider behind it in `metadata.raw`. Labels may say more."""
    if not isinstance(body, dict):
        return str(body or "")
    if "error" in body:
        return _reason(body["error"])
    behind = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
    labels = dict.fromkeys(body[key] for key in ("code", "type", "param") if isinstance(body.get(key), str))
    parts = (body.get("message") or body.get("detail"), behind, *labels)
    return " ".join(str(part) for part in parts if part)


def _bounded(schema: Any) -> Any:
    """Local servers enforce lengths as they sample, which keeps a small model from rambling to its limit."""
    if not isinstance(schema, dict):
        return schema
    bounded = {key: _bounded(value) for key, value in schema.items()}
    if schema.get("type") == "string" and "enum" not in schema:
        bounded["maxLength"] = _LONGEST_STRING
    if schema.get("type") == "array":
        bounded["maxItems"] = _LONGEST_LIST
    return bounded
