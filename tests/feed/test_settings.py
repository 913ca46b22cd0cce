from pathlib import Path

import pytest

from remem.settings import load_settings
from remem.settings.feed import ExchangeSettings, MarketSettings

SAVED_URLS = ExchangeSettings().model_dump(include={"rest_url", "stream_url", "archive_url"})


def test_a_file_that_spells_out_the_default_urls_still_follows_its_venue():
    exchange = ExchangeSettings(**SAVED_URLS, venue="binance.us")
    assert exchange.rest_url == "https://api.binance.us"
    assert exchange.stream_url == "wss://stream.binance.us:9443"
    assert exchange.archive_url == ""


def test_a_simulator_in_such_a_file_also_stands_for_the_stream_and_the_archive():
    exchange = ExchangeSettings(**SAVED_URLS | {"rest_url": "http://127.0.0.1:8100"})
    assert (exchange.stream_url, exchange.archive_url) == ("ws://127.0.0.1:8100", "http://127.0.0.1:8100")


def test_a_dashed_symbol_in_a_file_is_the_exchanges():
    path = Path(__file__).parents[1] / "fixtures/cases/dashed-symbol.toml"
    assert load_settings(path).market.symbols == ["BTCUSDT"]


@pytest.mark.parametrize(
    ("written", "meant"), [("eth/btc", "ETHBTC"), ("SOL_USDT", "SOLUSDT"), ("BRK-B", "BRK-B")]
)
def test_a_symbol_is_joined_only_where_it_ends_in_a_quote_asset(written, meant):
    assert MarketSettings(symbols=[written]).symbols == [meant]
