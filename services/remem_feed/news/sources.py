"""Polls RSS and Atom feeds, and the Fear & Greed index."""

import asyncio
import io
import json
from collections.abc import Callable, Sequence
from typing import NoReturn

import feedparser
import httpx

from remem.contracts.feed import NewsItem
from remem.market.news import fingerprint, headline_item, sentiment_item
from remem.settings.feed import NewsSettings
from remem_feed.binance.payloads import MALFORMED
from remem_feed.network import host_of, http_client
from remem_feed.news.store import NewsStore

MAX_FEED_BYTES = 5_000_000
_MOST_ENTRIES = 200
_DEADLINE_S = 30

Found = list[tuple[str, NewsItem]]
"""Each item with the key by which a repeat of it is known."""


class NewsPoller:
    def __init__(self, settings: NewsSettings, symbols: Sequence[str], store: NewsStore, simulated: bool):
        """Today's news has no place in a `simulated` market, so that polls only sources the user set."""
        self._store, self._symbols, self._poll_s = store, symbols, settings.poll_s
        self._sources: dict[str, Callable[[bytes, str], Found]] = {}
        defaults = NewsSettings()
        if settings.enabled and not (simulated and settings.feeds == defaults.feeds):
            self._sources = {feed.get_secret_value(): self._headlines for feed in settings.feeds}
        index = settings.fear_greed_url
        if settings.enabled and index and not (simulated and index == defaults.fear_greed_url):
            self._sources[index] = _sentiment
        self._failures: dict[str, str] = {}

    def degraded(self) -> list[str]:
        return [f"No news from {host_of(url)}: {why}." for url, why in self._failures.items()]

    async def run(self) -> NoReturn:
        while True:
            await self.poll()
            await asyncio.sleep(self._poll_s)

    async def poll(self) -> None:
        await asyncio.gather(*map(self._visit, self._sources))

    async def _visit(self, url: str) -> None:
        try:
            async with asyncio.timeout(_DEADLINE_S):
                found = await asyncio.to_thread(self._sources[url], await _download(url), host_of(url))
        except httpx.HTTPStatusError as error:
            self._failures[url] = f"it answers HTTP {error.response.status_code}"
        except (httpx.HTTPError, TimeoutError):
            self._failures[url] = "it cannot be reached"
        except OverflowError:
            self._failures[url] = f"its answer is larger than {MAX_FEED_BYTES // 10**6} MB"
        except MALFORMED:
            self._failures[url] = "its answer cannot be read"
        else:
            self._failures.pop(url, None)
            for key, item in found:
                self._store.offer(key, item)

    def _headlines(self, body: bytes, host: str) -> Found:
        feed = feedparser.parse(io.BytesIO(body))
        if not feed.get("version"):
            raise ValueError("neither RSS nor Atom")
        items = (
            headline_item(entry.get("title", ""), host, 0, self._symbols, entry.get("link", ""))
            for entry in reversed(feed.entries[:_MOST_ENTRIES])
        )
        return [(fingerprint(item), item) for item in items if item]


def _sentiment(body: bytes, _host: str) -> Found:
    newest = json.loads(body)["data"][0]
    return [(f"sentiment {int(newest['timestamp'])}", sentiment_item(float(newest["value"]), 0))]


async def _download(url: str) -> bytes:
    body = bytearray()
    async with http_client(url) as http, http.stream("GET", url) as reply:
        reply.raise_for_status()
        async for chunk in reply.aiter_bytes():
            body += chunk
            if len(body) > MAX_FEED_BYTES:
                raise OverflowError
    return bytes(body)
