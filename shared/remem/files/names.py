"""What a file's name says about its symbol and interval."""

import re
import unicodedata
from pathlib import PurePath

from remem.files.formats.sources import DATA_SUFFIXES
from remem.times import parse_interval

UNNAMED = "ASSET"
_QUOTE = "USDT|USDC|FDUSD|BUSD|TUSD|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|BTC|ETH|BNB"
_INTERVAL_WORDS = {"minute": "1m", "hourly": "1h", "daily": "1d", "weekly": "1w"}
_NOISE = re.compile(
    r"(?i)binance(us)?|coinbase|kraken|bybit|bitstamp|okx|nasdaq|nyse|bats|fx|spot|futures|perp|cfd|utc|"
    r"ohlcv?|klines?|candles?|bars|prices?|data|history|historical|export|copy|minute|hourly|daily|weekly|"
    r"\d+(s|m|min|h|d|w)?|[mhdw]\d+"
)
_FREQTRADE_PERPETUAL = re.compile(rf"([^\W_]+)_({_QUOTE})_\2-\d+[a-zA-Z]+-")
_FREQTRADE_KIND = re.compile(r"-\d+[a-zA-Z]+-(futures|mark|index|premiumIndex|funding_rate)(?:\.\w+)+$")
_ARCHIVE_KINDS = {
    "markPriceKlines": "mark",
    "indexPriceKlines": "index",
    "premiumIndexKlines": "premiumIndex",
}


def plain_symbol(text: str) -> str:
    """`btc/usdt`, `BTC-USDT`, `BINANCE:BTCUSDT` and `BTC/USDT:USDT` are all `BTCUSDT`."""
    text = unicodedata.normalize("NFKC", text)
    longest = text.partition(":")[0] if "/" in text else text.rpartition(":")[2]
    return re.sub(r"[\s/_-]", "", longest).upper()


def symbol_in(path: PurePath) -> tuple[str, bool]:
    """The symbol, and whether it is only a stand-in made of the file's name."""
    if perpetual := _FREQTRADE_PERPETUAL.match(path.name):
        return (perpetual[1] + perpetual[2]).upper(), False
    words = [word for word in _words(path.name) if not _NOISE.fullmatch(word)]
    if pair := _pair(words):
        return pair, False
    if capitals := [word for word in words if word.isupper()]:
        return "".join(capitals), False
    # As in the archive's own folders: BTCUSDT/1m/2024-01.csv
    for folder in path.parts[-2:-4:-1]:
        if pair := _pair([word for word in _words(folder) if word.isupper()]):
            return pair, False
    return "".join(words).upper() or UNNAMED, True


def futures_kind(path: PurePath) -> str:
    """What Freqtrade's name for a file, or the archive's folder, says it holds. Empty if neither says.

    "futures" are a perpetual's own candles. "mark", "index", "premiumIndex" and "funding_rate" only look so.
    """
    if named := _FREQTRADE_KIND.search(path.name):
        return named[1]
    return next((_ARCHIVE_KINDS[folder] for folder in path.parts[-5:-1] if folder in _ARCHIVE_KINDS), "")


def says_funding(name: str) -> bool:
    return "funding" in name.lower()


def interval_in(path: PurePath) -> int | None:
    for word in _words(path.name):
        if match := re.fullmatch(
            r"([1-9]\d{0,3})(s|m|h|d|w)(?:in)?", _INTERVAL_WORDS.get(word.lower(), word)
        ):
            return parse_interval(match[1] + match[2])
    return None


def _words(name: str) -> list[str]:
    while (path := PurePath(name)).suffix.lower() in DATA_SUFFIXES:
        name = path.stem
    return re.findall(r"[^\W_]+", name)


def _pair(words: list[str]) -> str | None:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        is_a_pair = re.fullmatch(rf"\w{{2,}}({_QUOTE})", word.upper()) and len(word) >= 6
        if (
            re.fullmatch(_QUOTE, following.upper())
            and word.isupper() == following.isupper()
            and not is_a_pair
        ):
            return (word + following).upper()
        # MetaTrader puts the minutes straight after the pair.
        if match := re.fullmatch(rf"(\w{{2,}}(?:{_QUOTE}))\d*", word.upper()):
            return match[1]
    return None
