"""Settings of the feed."""

import ipaddress
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from remem.errors import UserError
from remem.settings.section import Section, Words
from remem.symbols import exchange_spelling, split_symbol
from remem.times import interval_name, parse_interval

FUTURES = "binance-futures"
ONLY_ON_FUTURES = f'For shorts and leverage, set exchange.venue = "{FUTURES}".'
_BINANCE_FUTURES = {"rest_url": "https://fapi.binance.com", "stream_url": "wss://fstream.binance.com"}
_BINANCE_US = {"rest_url": "https://api.binance.us", "stream_url": "wss://stream.binance.us:9443"}
_URLS = ("rest_url", "stream_url", "archive_url")
_LARGE_COINS = ("BTC", "ETH", "BNB", "SOL", "XRP", "ADA", "DOGE", "LTC", "LINK", "DOT", "AVAX", "BCH")
_TEST_VENUES = {
    "testnet.binance.vision": "wss://stream.testnet.binance.vision",
    "demo-api.binance.com": "wss://demo-stream.binance.com",
    "testnet.binancefuture.com": "wss://fstream.binancefuture.com",
    "demo-fapi.binance.com": "wss://demo-fstream.binance.com",
}
_FUTURES_HOST = re.compile(r"(demo-)?f(api|stream)[\w-]*\.binance\.com|.+\.binancefuture\.com")
_SPOT_HOST = re.compile(r"(demo-)?(api|stream)[\w-]*\.binance\.com|.+\.binance\.(us|vision)")
_DEFAULT_SYMBOLS = ["BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT", "PEPEUSDT"]
_DEFAULT_CONTRACTS = ["BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT", "1000PEPEUSDT"]


def is_loopback(url: str) -> bool:
    return is_loopback_host(_host(url))


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""


def _checked(url: str, scheme: str = "http") -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise ValueError(f"it must be a URL such as {scheme}s://host or {scheme}://host:port")
    return url


def _checked_or_empty(url: str) -> str:
    return url and _checked(url)


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _as_one_word(symbol: str) -> str:
    """BTC-USDT is BTCUSDT. A name without a quote asset, such as the stock BRK-B, stays as it is."""
    base, quote = split_symbol(symbol)
    return base + quote if symbol.endswith(quote) and base != symbol else symbol


class MarketSettings(Section):
    symbols: Words = Field(default=_DEFAULT_SYMBOLS, min_length=1, max_length=500)
    """The symbols to trade. They must share one quote asset. Among perpetuals, PEPEUSDT is 1000PEPEUSDT."""
    watch: Words = Field(default=[], max_length=100)
    """Symbols that strategies can read and never trade, even if `symbols` has them. Any quote asset."""
    universe: int = Field(default=0, ge=0, le=100)
    """Trade this many of the most traded pairs, chosen at each start, in place of `symbols`. 0: off."""
    panel: int = Field(default=20, ge=0, le=100)
    """The most traded pairs join the traded and watched ones until the forecast trial has this many."""
    quote: Annotated[str, AfterValidator(str.upper)] = Field(default="USDT", min_length=1)
    """The quote asset of the pairs that `universe` chooses from."""
    reference: Words = Field(default=[f"{coin}USDT" for coin in _LARGE_COINS], max_length=100)
    """Symbols whose daily bars are learnt from and never traded. Those the venue lacks are skipped."""
    interval: str = "1m"
    """The bar interval. A home keeps the one it started with."""
    history_days: float = Field(default=90, gt=0, le=7300)
    """How much history the first start fetches, remembers and trains on."""
    keep_days: float = Field(default=400, ge=10, le=36500)
    """How long fetched bars and news are kept. Never less than `history_days`; longer for bars over 30m."""

    @field_validator("symbols", "watch", "reference")
    @classmethod
    def _as_the_exchange_spells_them(cls, symbols: list[str]) -> list[str]:
        names = [_as_one_word(exchange_spelling(symbol.strip())) for symbol in symbols]
        if not all(re.fullmatch(r"[\w.^=-]{1,40}", name) for name in names):
            raise ValueError("each must be one symbol, such as BTCUSDT")
        return list(dict.fromkeys(names))

    @field_validator("interval")
    @classmethod
    def _is_an_interval(cls, interval: str) -> str:
        try:
            return interval_name(parse_interval(interval))
        except UserError as error:
            raise ValueError(str(error)) from None

    def on_venue(self, exchange: "ExchangeSettings") -> Self:
        """With the default symbols as that venue names them. They still count as unset."""
        named = _DEFAULT_CONTRACTS if exchange.is_futures else _DEFAULT_SYMBOLS
        if "symbols" in self.model_fields_set or self.symbols == named:
            return self
        renamed = self.model_copy(update={"symbols": list(named)})
        renamed.model_fields_set.discard("symbols")
        return renamed

    def without_watched(self, symbols: Sequence[str]) -> list[str]:
        """Those that are left to trade. Raises `UserError` if there are none."""
        if not (traded := [symbol for symbol in symbols if symbol not in self.watch]):
            raise UserError(
                f"market.watch names every symbol ({', '.join(symbols)}), which leaves none to trade. "
                "Take one out of it, or add another."
            )
        return traded


class ExchangeSettings(Section):
    venue: Literal["binance", "binance.us", "binance-futures"] = "binance"
    """Whose market to follow. It sets the three URLs below, unless you do."""
    rest_url: Annotated[str, AfterValidator(_checked)] = "https://data-api.binance.vision"
    """The REST host. A loopback address, such as the simulator's, also stands for the next two."""
    stream_url: Annotated[str, AfterValidator(lambda url: _checked(url, "ws"))] = (
        "wss://data-stream.binance.vision"
    )
    """The stream host."""
    archive_url: Annotated[str, AfterValidator(_checked_or_empty)] = "https://data.binance.vision"
    """The archive of past candles. Empty: use REST alone."""
    silence_s: float = Field(default=90, gt=0)
    """A stream that sends no candle update for this long is connected again."""
    lockstep: bool = False
    """For the simulator: release each bar only when every service has committed the one before."""

    @model_validator(mode="before")
    @classmethod
    def _keep_to_one_venue(cls, given: Any) -> Any:
        """The URLs left unset follow those that were set, so that two venues' candles never mix.

        A URL at its default counts as unset, since a file saved from `remem config` may spell out all three.
        """
        if not isinstance(given, dict):
            return given
        unset = [name for name in _URLS if given.get(name) == cls.model_fields[name].default]
        given = {name: value for name, value in given.items() if name not in unset}
        url = str(given.get("rest_url", ""))
        if is_loopback(url):
            return {"stream_url": url.replace("http", "ws", 1), "archive_url": url} | given
        if _FUTURES_HOST.fullmatch(_host(url)):
            given = {"venue": FUTURES} | given
        if _host(url) in _TEST_VENUES:
            return {"stream_url": _TEST_VENUES[_host(url)], "archive_url": ""} | given
        if given.get("venue") == FUTURES:
            return _BINANCE_FUTURES | given
        if given.get("venue") == "binance.us" or _host(url).endswith(".binance.us"):
            return _BINANCE_US | {"archive_url": ""} | given | {"venue": "binance.us"}
        return given

    @model_validator(mode="after")
    def _hosts_serve_the_venue(self) -> Self:
        foreign, kind = (_SPOT_HOST, "spot") if self.is_futures else (_FUTURES_HOST, "perpetuals")
        for name in ("rest_url", "stream_url"):
            if foreign.fullmatch(host := _host(getattr(self, name))):
                raise ValueError(
                    f'{name} is at {host}, which serves {kind}, but venue is "{self.venue}". '
                    f"Change the venue, or leave {name} unset"
                )
        return self

    @property
    def is_futures(self) -> bool:
        return self.venue == FUTURES

    @property
    def identity(self) -> str:
        """The name of the market that these settings reach, unless a simulator answers."""
        if (host := _host(self.rest_url)) not in _TEST_VENUES:
            return self.venue
        return f"{FUTURES} at {host}" if self.is_futures else host

    @property
    def archive_root(self) -> str:
        """The venue's folder of the archive. Empty if there is no archive."""
        folder = "futures/um" if self.is_futures else "spot"
        return self.archive_url and f"{self.archive_url.rstrip('/')}/data/{folder}"


class NewsSettings(Section):
    enabled: bool = True
    """Whether to fetch headlines and the Fear & Greed index. A simulated market skips the default sources."""
    feeds: Annotated[list[SecretStr], BeforeValidator(_listed)] = Field(
        default=[
            SecretStr("https://www.coindesk.com/arc/outboundfeeds/rss"),
            SecretStr("https://cointelegraph.com/rss"),
        ],
        max_length=50,
    )
    """RSS or Atom feeds. They are treated as secrets, since a paid feed's URL holds its key."""
    fear_greed_url: Annotated[str, AfterValidator(_checked_or_empty)] = "https://api.alternative.me/fng/"
    """Where the Fear & Greed index is read. Empty: do without."""
    poll_s: float = Field(default=300, ge=0.1, le=86400)
    """Seconds between visits to each source."""

    @field_validator("feeds")
    @classmethod
    def _are_urls(cls, feeds: list[SecretStr]) -> list[SecretStr]:
        return [SecretStr(_checked(feed.get_secret_value())) for feed in feeds]
