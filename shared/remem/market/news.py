"""Makes news items, live or from files: plain, bounded text, tagged by symbol."""

import hashlib
import html
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from remem.contracts.feed import NewsItem

_LONGEST_TITLE, _LONGEST_SOURCE, _LONGEST_URL = 300, 60, 500
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|$)|<!--.*?-->|</?[a-z][^<>]*>", re.I | re.S)
_QUOTE_ASSET = re.compile(r"(?<=..)[-_/]?(USDT|USDC|FDUSD|BUSD|USD|EUR|BTC|ETH|BNB)$")
_NAMES = {
    "BTC": "bitcoin(?! cash)|btc",
    "ETH": "ethereum(?! classic)|ether|eth",
    "BNB": "binance coin|bnb",
    "SOL": "solana",
    "PEPE": "pepe",
    "1000PEPE": "pepe",
    "XRP": "ripple|xrp",
    "DOGE": "dogecoin",
    "ADA": "cardano",
    "AVAX": "avalanche",
    "LINK": "chainlink",
    "DOT": "polkadot",
    "LTC": "litecoin",
    "BCH": "bitcoin cash",
    "TRX": "tron",
    "SHIB": "shiba inu",
    "1000SHIB": "shiba inu",
    "TSLA": "tesla",
    "NFLX": "netflix",
}
_MOODS = ((25, "extreme fear"), (46, "fear"), (54, "neutral"), (75, "greed"), (100, "extreme greed"))


def headline_item(
    title: str, source: str, known_at: int, symbols: Sequence[str], url: str = ""
) -> NewsItem | None:
    """Tagged with those of `symbols` that the title names. None if it has no text."""
    text = _plain(title, _LONGEST_TITLE)
    if not text:
        return None
    return NewsItem(
        kind="headline",
        text=text,
        source=_plain(source, _LONGEST_SOURCE),
        known_at=known_at,
        symbols=[symbol for symbol in symbols if mention_of(symbol).search(text)],
        url=url if len(url) <= _LONGEST_URL and re.fullmatch(r"https?://[^\s<>\"]+", url) else "",
    )


def sentiment_item(value: float, known_at: int) -> NewsItem:
    """A reading of the Fear & Greed index, from 0 to 100."""
    if not 0 <= value <= 100:
        raise ValueError(f"the Fear & Greed index runs from 0 to 100, and cannot be {value}")
    mood = next(name for ceiling, name in _MOODS if value <= ceiling)
    text = f"The Fear & Greed index stands at {value:.0f} of 100: {mood}."
    return NewsItem(kind="sentiment", text=text, source="alternative.me", known_at=known_at)


def fingerprint(item: NewsItem) -> str:
    """The same for headlines that differ only in source, letter case or punctuation."""
    words = " ".join(re.findall(r"\w+", item.text.casefold()))
    identity = words if item.kind == "headline" else f"{item.known_at} {words}"
    return hashlib.blake2b(identity.encode(), digest_size=10).hexdigest()


def distinct(items: Iterable[NewsItem | None]) -> list[NewsItem]:
    """Each story once, as first seen, oldest first."""
    first: dict[str, NewsItem] = {}
    for item in sorted(filter(None, items), key=lambda item: item.known_at):
        first.setdefault(fingerprint(item), item)
    return list(first.values())


def _plain(text: str, limit: int) -> str:
    bare = _MARKUP.sub("", html.unescape(text[: 10 * limit]))
    visible = "".join(letter for letter in bare if letter.isprintable() or letter.isspace())
    return " ".join(visible.split())[:limit]


@lru_cache(maxsize=1024)
def mention_of(symbol: str) -> re.Pattern[str]:
    """A ticker counts in capitals only, since many are also words: NEAR, LINK, ONE."""
    base = _QUOTE_ASSET.sub("", symbol)
    ticker = re.escape(base) if len(base) > 2 else rf"(?<=[$(]){re.escape(base)}"
    names = f"|(?i:{_NAMES[base]})" if base in _NAMES else ""
    return re.compile(rf"\b(?:{ticker}|{re.escape(symbol)}{names})\b")
