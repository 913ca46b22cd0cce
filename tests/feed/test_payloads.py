"""Recordings of the real exchange and of real news feeds."""

import gzip
import json
from decimal import Decimal

import pytest
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute

from remem.errors import Unavailable
from remem.runtime.database import Database
from remem.settings.feed import NewsSettings
from remem.times import MINUTE, iso
from remem_feed.binance import payloads
from remem_feed.binance.stream import open_stream
from remem_feed.news.sources import NewsPoller
from remem_feed.news.store import NewsStore
from remem_feed.store import MIGRATIONS
from tests.support.servers import served


def test_the_whole_exchange_listing_is_read(market_data):
    listing = json.loads(
        gzip.decompress((market_data / "payloads/exchangeInfo_full_2024-09-08.json.gz").read_bytes())
    )
    info = payloads.exchange_info(listing)
    pepe = info.instruments["PEPEUSDT"]
    assert len(info.instruments) == len(listing["symbols"])
    assert (pepe.tick, pepe.step, pepe.min_notional, info.weight_limit) == (Decimal("1e-8"), 1, 1, 6000)


async def test_a_recorded_stream_and_garbage_are_read_over_a_socket(market_data):
    text = (market_data / "payloads/ws_spot_combined_stream_2021-10-12.txt").read_text()
    lines = [line[line.index("{") :] for line in text.splitlines() if '"stream"' in line]
    events = [json.loads(line)["data"] for line in lines]

    async def recording(socket):
        await socket.accept()
        for line in ["not json", "[]", '{"data": {"e": "kline"}}', *lines]:
            await socket.send_text(line)
        await socket.close()

    klines = []
    with served(Starlette(routes=[WebSocketRoute("/stream", recording)])) as url:
        async with open_stream(url.replace("http", "ws"), ["BTCUSDT"], MINUTE) as stream:
            with pytest.raises(Unavailable, match="was cut"):
                while True:
                    klines += filter(None, [await stream.receive(7, 5)])
    assert [bool(kline.closed) for kline in klines] == [e["k"]["x"] for e in events if e.get("e") == "kline"]
    book = [event for event in events if "e" not in event][-1]
    assert stream.quote(book["s"]).ask == Decimal(book["a"])


def test_microseconds_follow_milliseconds_without_a_gap():
    rows = [payloads.rest_row([stamp, 1, 1, 1, 1, 1]) for stamp in (1735689540000, 1735689600000000)]
    assert [iso(row[0]) for row in rows] == ["2024-12-31T23:59:00Z", "2025-01-01T00:00:00Z"]


async def test_a_real_rss_feed_gives_every_headline(market_data, site, tmp_path):
    site.pages["/rss"] = content = (market_data / "payloads/coindesk_2026-09-25.xml").read_bytes()
    store = NewsStore(Database(tmp_path / "feed", MIGRATIONS))
    await NewsPoller(
        NewsSettings(feeds=[f"{site.url}/rss"], fear_greed_url=""), ["BTCUSDT"], store, False
    ).poll()
    items = store.release(1)
    assert len(items) == content.count(b"<item>")
    assert "Tokenization is moving faster than Washington" in {item.text for item in items}
