"""All the sections together."""

from collections.abc import Iterator

from pydantic import BaseModel, Field, SecretStr

from remem.market.timescale import Timescale
from remem.settings.feed import ExchangeSettings, MarketSettings, NewsSettings
from remem.settings.gateway import GatewaySettings, NotifySettings
from remem.settings.lab import PriorSettings, TrainingSettings
from remem.settings.memory import MemorySettings, QdrantSettings
from remem.settings.reasoning import DebateSettings, EmbeddingSettings, LlmSettings
from remem.settings.runtime import LogSettings, RedisSettings, ServicesSettings
from remem.settings.section import Section
from remem.settings.trading import BrokerSettings, ExecutorSettings, GateSettings, RiskSettings
from remem.times import parse_interval


class Settings(Section):
    """`Settings()` gives the defaults. `load_settings` reads the file and the environment."""

    market: MarketSettings = Field(default_factory=MarketSettings)
    exchange: ExchangeSettings = Field(default_factory=ExchangeSettings)
    news: NewsSettings = Field(default_factory=NewsSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    qdrant: QdrantSettings = Field(default_factory=QdrantSettings)
    debate: DebateSettings = Field(default_factory=DebateSettings)
    llm: LlmSettings = Field(default_factory=LlmSettings)
    embedding: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    prior: PriorSettings = Field(default_factory=PriorSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    broker: BrokerSettings = Field(default_factory=BrokerSettings)
    executor: ExecutorSettings = Field(default_factory=ExecutorSettings)
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    redis: RedisSettings = Field(default_factory=RedisSettings)
    services: ServicesSettings = Field(default_factory=ServicesSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @property
    def timescale(self) -> Timescale:
        return Timescale(parse_interval(self.market.interval))

    def secrets(self) -> list[str]:
        """Every secret value, so that logs can be scrubbed of them."""
        return list(_secrets_in(self))


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr) and value.get_secret_value():
        yield value.get_secret_value()
    elif isinstance(value, BaseModel):
        for _, field in value:
            yield from _secrets_in(field)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item)
