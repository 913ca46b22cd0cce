"""Settings of the feed."""

from pydantic import Field, field_validator

from remem.errors import UserError
from remem.settings.section import Section, Words
from remem.times import parse_interval


class MarketSettings(Section):
    symbols: Words = Field(default=["BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT", "PEPEUSDT"], min_length=1)
    """The symbols to trade. They must share one quote asset."""
    interval: str = "1m"
    """The bar interval."""
    history_days: float = Field(default=90, gt=0)
    """How much history the first start fetches, remembers and trains on."""

    @field_validator("symbols")
    @classmethod
    def _as_the_exchange_spells_them(cls, symbols: list[str]) -> list[str]:
        return list(dict.fromkeys(symbol.upper().replace("/", "") for symbol in symbols))

    @field_validator("interval")
    @classmethod
    def _is_an_interval(cls, interval: str) -> str:
        try:
            parse_interval(interval)
        except UserError as error:
            raise ValueError(str(error)) from None
        return interval


class ExchangeSettings(Section):
    rest_url: str = "https://data-api.binance.vision"
    """The REST host."""
    stream_url: str = "wss://data-stream.binance.vision"
    """The stream host."""
    archive_url: str = "https://data.binance.vision"
    """The archive of past candles. Empty: use REST alone."""
    lockstep: bool = False
    """For the simulator: release each bar only when every service has committed the one before."""


class NewsSettings(Section):
    enabled: bool = True
    """Whether to fetch headlines and the Fear & Greed index."""
