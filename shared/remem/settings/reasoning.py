"""Settings of the reasoning service."""

import ipaddress
import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from remem.settings.section import Section, Words, beside_the_settings
from remem.symbols import exchange_spelling

RiskAttitude = Literal["seeking", "neutral", "averse"]
ReasoningEffort = Literal["", "none", "minimal", "low", "medium", "high", "xhigh"]

DEFAULT_LLM = "default"
"""What a portfolio calls [llm] itself."""

_ASSUMED_USD_PER_MILLION = 1.5, 7.5


class Character(Section):
    name: str
    """Its record and its notes are kept under this name."""
    risk_attitude: RiskAttitude = "neutral"
    """Told to a language model. It also picks the rules that speak when no model does."""
    focus: str = Field(default="the balance of the evidence", max_length=500)
    """What it looks at first. It also steers which notes are recalled."""
    symbols: Words = []
    """The symbols it speaks on. Empty: all."""
    recency: float = Field(default=1, ge=0, le=10)
    """The weight of recency when its memories are ranked."""
    relevancy: float = Field(default=1, ge=0, le=10)
    """The weight of relevancy."""
    importance: float = Field(default=1, ge=0, le=10)
    """The weight of importance."""
    model: str = ""
    """Another model of [llm]'s provider. Empty: `llm.model`. Models under [llms] speak for everyone."""

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .'-]{0,39}", name):
            raise ValueError(
                "a name starts with a letter or digit, and takes up to 40 letters, digits, spaces, "
                "full stops, apostrophes and dashes"
            )
        return name

    @field_validator("symbols")
    @classmethod
    def _in_capitals(cls, symbols: list[str]) -> list[str]:
        return [exchange_spelling(symbol) for symbol in symbols]

    def speaks_on(self, symbol: str) -> bool:
        return not self.symbols or symbol in self.symbols


def _three_characters() -> list[Character]:
    return [
        Character(name="Seeker", risk_attitude="seeking", focus="momentum and breaking news", recency=2),
        Character(name="Analyst", focus="precedents and the longer trend", relevancy=2),
        Character(name="Guardian", risk_attitude="averse", focus="volatility and drawdowns", importance=2),
    ]


class DebateSettings(Section):
    every_bars: int = Field(default=50, ge=1, le=100_000)
    """Bars between regular debates. A change of regime calls one in between."""
    second_round: bool = True
    """Whether characters who disagree hear each other and answer once more."""
    characters: list[Character] = Field(default_factory=_three_characters, min_length=1, max_length=12)
    """Who debates. Tables of `[[debate.characters]]` replace the three built in."""
    keep_days: float = Field(default=90, ge=1)
    """Older debates keep only their signals and reviews, unless a fill rested on them: those stay whole."""

    @field_validator("characters")
    @classmethod
    def _have_their_own_names(cls, characters: list[Character]) -> list[Character]:
        if len({character.name for character in characters}) < len(characters):
            raise ValueError("two characters have the same name; give each its own")
        return characters


def _web_address(url: str) -> str:
    if url and not url.startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://")
    if "@" in url or "?" in url:
        raise ValueError("it may hold no password or query; a key goes in api_key")
    try:
        host, _ = urlsplit(url).hostname, urlsplit(url).port
    except ValueError:
        host = None
    if url and not (host and url.isprintable()):
        raise ValueError("it needs a host, and any port must be a number, as in http://localhost:11434/v1")
    return url.rstrip("/").removesuffix("/chat/completions")


def _fit_for_a_header(key: SecretStr | None) -> SecretStr | None:
    text = key.get_secret_value().strip() if key else ""
    if not (text.isascii() and text.isprintable()):
        raise ValueError("it holds a character that no key has; copy it again")
    return SecretStr(text) if text else None


def is_nearby(url: str) -> bool:
    """Whether a server is on this machine or its network, where nobody sends a bill."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".lan"))


class LlmSettings(Section):
    provider: Literal["gemini", "openai", "rules"] = "gemini"
    """`openai` is any OpenAI-compatible server. With `rules`, or Gemini without a key, no model speaks."""
    api_key: SecretStr | None = None
    """The provider's key. `GEMINI_API_KEY` sets it too."""
    model: str = Field(default="gemini-3.8-flash", min_length=1)
    """The model's id."""
    base_url: str = ""
    """The server, such as http://localhost:11434/v1 for Ollama. Empty: Google's."""
    api_version: str = "v1"
    """Gemini's API version. Aliases such as gemini-flash-latest need v1beta."""
    daily_calls: int | None = Field(default=None, ge=0)
    """The most requests a day, retries included. Unset: 20 for Gemini, otherwise 2,000."""
    daily_usd: float = Field(default=1, ge=0)
    """The most dollars a day, at the prices below. Those of [llm] pay for embeddings too."""
    input_usd_per_million: float | None = Field(default=None, ge=0)
    """The price of prompt tokens. Unset: 0 for a server on your own network, otherwise 1.50."""
    output_usd_per_million: float | None = Field(default=None, ge=0)
    """The price of reply and thinking tokens. Unset: 0 on your own network, otherwise 7.50."""
    template: str = ""
    """A prompt of your own. `remem template` gives the built-in one to start from."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """Unset: the provider's own."""
    reasoning_effort: ReasoningEffort = ""
    """How long the model may think. Empty: `low` for Gemini, otherwise the provider's own."""
    max_prompt_tokens: int = Field(default=8_000, ge=1_500, le=200_000)
    """The longest prompt. To fit, it shows fewer bars and memories, and then fewer symbols."""
    max_output_tokens: int = Field(default=4_096, ge=64, le=65_536)
    """The longest reply, thinking included."""
    timeout_s: float = Field(default=60, gt=0, le=3_600)
    """The deadline of one request."""
    backoff_s: float = Field(default=2, ge=0, le=60)
    """The wait before the first retry. It doubles each time."""
    replay_wait_s: float = Field(default=30, ge=0, le=3_600)
    """How long a replay stands still for one reply. After that it goes on, as a live market would."""

    _check_url = field_validator("base_url")(_web_address)
    _check_key = field_validator("api_key")(_fit_for_a_header)

    @field_validator("template")
    @classmethod
    def _located(cls, path: str, info: ValidationInfo) -> str:
        return path and beside_the_settings(path, info)

    @model_validator(mode="after")
    def _names_its_server(self) -> Self:
        if self.provider == "openai" and not (self.base_url and "model" in self.model_fields_set):
            raise ValueError("the openai provider needs base_url and model")
        return self

    @property
    def enabled(self) -> bool:
        return self.provider == "openai" or (self.provider == "gemini" and self.api_key is not None)

    @property
    def server(self) -> str:
        """Whom its key is for."""
        return f"{self.provider} {self.base_url}".strip()

    @property
    def call_limit(self) -> int:
        default = 2_000 if self.provider == "openai" else 20
        return default if self.daily_calls is None else self.daily_calls

    @property
    def assumes_prices(self) -> bool:
        """Whether it is billed at prices that the user has not given."""
        billed = self.provider == "gemini" or not is_nearby(self.base_url)
        return billed and None in (self.input_usd_per_million, self.output_usd_per_million)

    def cost_usd(self, input_tokens: int, output_tokens: int) -> float:
        prompt, reply = _ASSUMED_USD_PER_MILLION if self.assumes_prices else (0, 0)
        prompt = prompt if self.input_usd_per_million is None else self.input_usd_per_million
        reply = reply if self.output_usd_per_million is None else self.output_usd_per_million
        return (input_tokens * prompt + output_tokens * reply) / 1e6


class EmbeddingSettings(Section):
    provider: Literal["auto", "gemini", "openai", "local", "hashing"] = "auto"
    """`auto`: Gemini with a key, else the local model if on disk, else hashing. Only `local` downloads."""
    model: str = ""
    """Empty: gemini-embedding-2 for Gemini, Xenova/all-MiniLM-L6-v2 for `local`."""
    base_url: str = ""
    """For `openai`: the server that embeds, if it is not `llm.base_url`."""
    api_key: SecretStr | None = None
    """For `openai`. Unset: `llm.api_key`, unless that is for another host on the internet."""
    usd_per_million: float | None = Field(default=None, ge=0)
    """The price of embedded tokens. Unset: 0 for a server on your own network, otherwise 0.20."""
    daily_calls: int = Field(default=500, ge=0)
    """The most requests a day to a server that embeds. They do not count against `llm.daily_calls`."""

    _check_url = field_validator("base_url")(_web_address)
    _check_key = field_validator("api_key")(_fit_for_a_header)
