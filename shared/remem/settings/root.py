"""All the sections together."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator, model_validator

from remem.contracts.executor import MAIN
from remem.market.timescale import Timescale
from remem.settings.feed import ONLY_ON_FUTURES, ExchangeSettings, MarketSettings, NewsSettings
from remem.settings.gateway import EVERY_PORTFOLIO, GatewaySettings, NotifySettings
from remem.settings.lab import PriorSettings, TrainingSettings
from remem.settings.limits import MAX_NAMED_TABLES
from remem.settings.memory import MemorySettings, QdrantSettings
from remem.settings.passwords import SHORTEST_SECRET, passwords_in, secret_parameters
from remem.settings.portfolios import PORTFOLIO_SECTIONS, RUN_BY_A_MODEL, PortfolioSettings, with_defaults
from remem.settings.reasoning import DebateSettings, EmbeddingSettings, LlmSettings
from remem.settings.runtime import LogSettings, RedisSettings, ServicesSettings
from remem.settings.section import Section
from remem.settings.series import SeriesSettings
from remem.settings.slow import SlowSettings
from remem.settings.trading import (
    BrokerSettings,
    ExecutorSettings,
    GateSettings,
    MarginSettings,
    RiskSettings,
)
from remem.settings.trial import TrialSettings
from remem.times import parse_interval

PLAIN_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"


class Settings(Section):
    """`Settings()` gives the defaults. `load_settings` reads the file and the environment."""

    market: MarketSettings = Field(default_factory=MarketSettings)
    exchange: ExchangeSettings = Field(default_factory=ExchangeSettings)
    news: NewsSettings = Field(default_factory=NewsSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    slow: SlowSettings = Field(default_factory=SlowSettings)
    qdrant: QdrantSettings = Field(default_factory=QdrantSettings)
    debate: DebateSettings = Field(default_factory=DebateSettings)
    trial: TrialSettings = Field(default_factory=TrialSettings)
    llm: LlmSettings = Field(default_factory=LlmSettings)
    llms: dict[str, LlmSettings] = {}
    embedding: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    prior: PriorSettings = Field(default_factory=PriorSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    broker: BrokerSettings = Field(default_factory=BrokerSettings)
    portfolios: dict[str, PortfolioSettings] = {}
    series: dict[str, SeriesSettings] = {}
    executor: ExecutorSettings = Field(default_factory=ExecutorSettings)
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    redis: RedisSettings = Field(default_factory=RedisSettings)
    services: ServicesSettings = Field(default_factory=ServicesSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @field_validator("llms", "portfolios", "series")
    @classmethod
    def _have_plain_names(cls, tables: dict[str, Section]) -> dict[str, Section]:
        if not all(re.fullmatch(PLAIN_NAME, name) for name in tables):
            raise ValueError("a name takes up to 40 letters, digits, dashes and underscores")
        if len(tables) > MAX_NAMED_TABLES:
            raise ValueError(f"there may be up to {MAX_NAMED_TABLES:,} of these tables. Remove some")
        return tables

    @model_validator(mode="after")
    def _broker_is_the_venues(self) -> Self:
        if self.broker.is_margin != self.exchange.is_futures:
            kind = MarginSettings if self.exchange.is_futures else BrokerSettings
            vars(self)["broker"] = kind.model_validate(self.broker.model_dump(exclude_unset=True))
        self._require_leverage(self, "")
        return self

    @model_validator(mode="after")
    def _symbols_are_the_venues(self) -> Self:
        vars(self)["market"] = self.market.on_venue(self.exchange)
        return self

    def _require_leverage(self, own: "Settings", prefix: str) -> None:
        """`own` are these settings, or a portfolio's."""
        if own.broker.max_leverage > 1 and not self.exchange.is_futures:
            raise ValueError(f"{prefix}broker.max_leverage: spot has none. {ONLY_ON_FUTURES.rstrip('.')}")
        most = max(self.broker.max_leverage, own.broker.max_leverage)
        for key in ("max_symbol_exposure", "max_total_exposure"):
            if getattr(own.risk, key) > most:
                why = ", which is broker.max_leverage" if self.exchange.is_futures else ""
                raise ValueError(
                    f"{prefix}risk.{key}: it is a fraction of equity, so give at most {most:g}{why}"
                )

    @model_validator(mode="after")
    def _portfolios_can_run(self) -> Self:
        if "default" in self.llms:
            raise ValueError('llms.default: "default" is [llm] itself. Give this table another name')
        if MAIN not in self.running_portfolios:
            raise ValueError(
                "portfolios.main.enabled: main always runs. Give it another strategy, or pause it"
            )
        for name in self.running_portfolios:
            self.require_runnable(name)
        return self

    def require_runnable(self, name: str) -> None:
        """Raises `ValueError` if that portfolio's table does not fit the other settings."""
        portfolio = self.running_portfolios[name]
        if not portfolio.strategy:
            raise ValueError(f'portfolios.{name} needs a strategy, such as strategy = "constant"')
        if portfolio.llm not in ("", "default", *self.llms):
            raise ValueError(f"portfolios.{name}.llm: there is no [llms.{portfolio.llm}] table")
        if portfolio.llm and portfolio.strategy not in RUN_BY_A_MODEL:
            raise ValueError(f'portfolios.{name}.llm: only strategy = "model" or "debate" is run by a model')
        if portfolio.strategy == "model" and self.llms.get(portfolio.llm, self.llm).provider == "rules":
            raise ValueError(f'portfolios.{name}.llm: strategy = "model" needs a model, and not the rules')
        try:
            self._require_leverage(self.of_portfolio(name), f"portfolios.{name} sets ")
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            why = "there is no such key" if problem["type"] == "extra_forbidden" else problem["msg"]
            raise ValueError(f"portfolios.{name} sets {key}: {why}") from None

    @model_validator(mode="after")
    def _notified_portfolios_exist(self) -> Self:
        known = [*self.running_portfolios, *self.portfolios, EVERY_PORTFOLIO]
        if unknown := [name for name in self.notify.portfolios if name not in known]:
            choices = ", ".join(self.running_portfolios)
            raise ValueError(f"notify.portfolios: there is no portfolio {unknown[0]}. Choose among {choices}")
        return self

    @property
    def running_portfolios(self) -> dict[str, PortfolioSettings]:
        return with_defaults(self.portfolios)

    def of_portfolio(self, name: str) -> Self:
        """These settings, with that portfolio's own limits, broker and gate."""
        portfolio, changed = self.running_portfolios[name], {}
        for key in PORTFOLIO_SECTIONS:
            if own := getattr(portfolio, key):
                shared = getattr(self, key)
                changed[key] = shared.model_validate(shared.model_dump(exclude_unset=True) | own)
        return self.model_copy(update=changed)

    def own_limits(self, name: str) -> dict[str, object]:
        """The keys of [risk] that were set for that portfolio, rather than for all. For `main`, all count."""
        shared = self.risk.model_dump(exclude_unset=True) if name == MAIN else {}
        return shared | self.running_portfolios[name].risk

    @property
    def timescale(self) -> Timescale:
        return Timescale(parse_interval(self.market.interval))

    def secrets(self) -> list[str]:
        """Every secret value, so that logs can be scrubbed of them."""
        in_params = secret_parameters([portfolio.params for portfolio in self.portfolios.values()])
        return [*_secrets_in(self), *(each for each in in_params if len(each) >= SHORTEST_SECRET)]


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr) and value.get_secret_value():
        yield value.get_secret_value()
        yield from passwords_in(value.get_secret_value())
    elif isinstance(value, str):
        yield from passwords_in(value)
    elif isinstance(value, BaseModel):
        for _, field in value:
            yield from _secrets_in(field)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(item)
