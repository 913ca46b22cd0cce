"""Polls RSS and Atom feeds, and the Fear & Greed index."""

import asyncio
import io
import json
from collections.abc import Callable, Sequence
from typing import NoReturn

import feedparser
import httpx2

from remem.contracts.feed import NewsItem
from remem.errors import UserError
from remem.market.news import fingerprint, headline_item, sentiment_item
from remem.runtime.http import TooLarge, cannot_reach, host_of, read_capped
from remem.settings.feed import NewsSettings
from remem_feed.binance.payloads import MALFORMED
from remem_feed.network import feed_client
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
        return list(self._failures.values())

    async def run(self) -> NoReturn:
        while True:
            await self.poll()
            await asyncio.sleep(self._poll_s)

    async def poll(self) -> None:
        await asyncio.gather(*map(self._visit, self._sources))

    async def _visit(self, url: str) -> None:
        no_news = f"No news from {host_of(url)}"
        try:
            async with asyncio.timeout(_DEADLINE_S):
                found = await asyncio.to_thread(self._sources[url], await _download(url), host_of(url))
        except httpx2.HTTPStatusError as error:
            self._failures[url] = f"{no_news}: it answers HTTP {error.response.status_code}."
        except (httpx2.HTTPError, TimeoutError) as error:
            self._failures[url] = cannot_reach("the news source", url, error)
        except UserError as error:
            self._failures[url] = f"{no_news}. {error}"
        except TooLarge:
            self._failures[url] = f"{no_news}: its answer is larger than {MAX_FEED_BYTES // 10**6} MB."
        except MALFORMED:
            self._failures[url] = f"{no_news}: its answer cannot be read."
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
    async with feed_client(url) as http, http.stream("GET", url) as reply:
        return await read_capped(reply.raise_for_status(), MAX_FEED_BYTES)
