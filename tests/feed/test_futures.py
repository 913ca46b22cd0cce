"""What differs among perpetuals: the settings, the exchange's answers, and the simulator's."""

import json
from collections import deque
from decimal import Decimal
from types import SimpleNamespace

import pytest
from starlette.responses import JSONResponse
from websockets.asyncio.client import connect

from remem.errors import Unavailable, UserError
from remem.files import read_candles, read_funding
from remem.home import Home
from remem.market.funding import Funding
from remem.settings import Settings
from remem.settings.feed import FUTURES
from remem.settings.loading import with_overrides
from remem.times import DAY, HOUR, MINUTE, NEVER
from remem_cli.doctor.checks import examine
from remem_cli.output.downloading import download_with_progress
from remem_feed.binance import futures, payloads
from remem_feed.binance.futures import FuturesRest
from remem_feed.binance.rest import BinanceRest, RegionBlock
from remem_feed.binance.stream import open_stream
from remem_feed.destinations import CandleFolder
from remem_feed.listing import choose_instruments
from remem_feed.universe import most_traded_pairs
from remem_simulator import Scenario, Simulator
from tests.support.bots import as_environment, running, settings_for, until
from tests.support.markets import START, random_walk
from tests.support.servers import any_route, served

ON_FUTURES = {"exchange.venue": FUTURES}
HOURLY = ON_FUTURES | {"market.interval": "1h"}
LIVE = START + 70 * DAY + 3 * HOUR
BTC, ETH = (random_walk(72 * 24, seed, name, HOUR) for seed, name in enumerate(["BTCUSDT", "ETHUSDT"]))
RECORDED = Funding.from_rows(
    "BTCUSDT",
    [(START + hour * HOUR, round((hour % 11 - 4) * 1.37e-5, 8), 0) for hour in range(4, 72 * 24, 4)],
)
MARKET = Scenario([BTC, ETH], LIVE).as_perpetuals({"BTCUSDT": RECORDED})


def settings_of(values):
    return with_overrides(Settings(), values)


def standing_still(market=MARKET, **faults):
    simulator = Simulator(market, 0.001, lockstep=False)
    simulator.inject(**faults)
    return simulator


@pytest.mark.parametrize(
    ("rest_url", "stream_url", "archive_root", "identity"),
    [
        (
            "https://fapi.binance.com",
            "wss://fstream.binance.com",
            "https://data.binance.vision/data/futures/um",
            FUTURES,
        ),
        (
            "https://testnet.binancefuture.com",
            "wss://fstream.binancefuture.com",
            "",
            f"{FUTURES} at testnet.binancefuture.com",
        ),
    ],
)
def test_a_futures_host_implies_the_venue_and_its_other_urls(rest_url, stream_url, archive_root, identity):
    settings = settings_of({"exchange.rest_url": rest_url})
    exchange = settings.exchange
    assert (exchange.stream_url, exchange.archive_root, exchange.identity) == (
        stream_url,
        archive_root,
        identity,
    )
    assert settings.broker.is_margin


@pytest.mark.parametrize(
    ("venue", "key", "url"),
    [
        (FUTURES, "rest_url", "https://api.binance.com"),
        (FUTURES, "rest_url", "https://api.binance.us"),
        (FUTURES, "rest_url", "https://testnet.binance.vision"),
        (FUTURES, "stream_url", "wss://stream.binance.com:9443"),
        ("binance", "rest_url", "https://fapi.binance.com"),
        ("binance.us", "rest_url", "https://fapi.binance.com"),
        (None, "stream_url", "wss://fstream.binance.com"),
    ],
)
def test_a_host_of_the_other_kind_of_market_is_refused(venue, key, url):
    with pytest.raises(UserError, match=f"{key} is at .* Change the venue"):
        settings_of({"exchange.venue": venue, f"exchange.{key}": url})


def test_the_default_symbols_follow_the_venue_and_named_ones_do_not():
    on_futures = settings_of(ON_FUTURES)
    assert on_futures.market.symbols[-1] == "1000PEPEUSDT"
    assert with_overrides(on_futures, {"exchange.venue": "binance"}).market.symbols[-1] == "PEPEUSDT"
    assert Settings().market.symbols[-1] == "PEPEUSDT"
    assert settings_of(ON_FUTURES | {"market.symbols": "PEPEUSDT"}).market.symbols == ["PEPEUSDT"]


def contract(symbol, **changes):
    filters = [
        {"filterType": "PRICE_FILTER", "tickSize": "0.10"},
        {"filterType": "LOT_SIZE", "stepSize": "0.001", "minQty": "0.001", "maxQty": "1000"},
        {"filterType": "MARKET_LOT_SIZE", "stepSize": "0.001", "minQty": "0.001", "maxQty": "120"},
        {"filterType": "MIN_NOTIONAL", "notional": "100"},
    ]
    kind = {"contractType": "PERPETUAL", "underlyingType": "COIN", "deliveryDate": 4133404800000}
    names = {"symbol": symbol, "baseAsset": symbol.partition("USDT")[0], "quoteAsset": "USDT"}
    return names | kind | {"status": "TRADING", "filters": filters} | changes


def listing(*contracts):
    return payloads.exchange_info({"symbols": contracts})


def test_a_contracts_rules_are_those_of_a_market_order():
    rules = listing(contract("BTCUSDT")).instruments["BTCUSDT"]
    assert (rules.tick, rules.step) == (Decimal("0.1"), Decimal("0.001"))
    assert (rules.max_quantity, rules.min_notional, rules.is_settled, rules.delists_at) == (
        120,
        100,
        False,
        0,
    )


@pytest.mark.parametrize(
    ("symbol", "words"),
    [
        ("PEPEUSDT", "is 1000PEPEUSDT among perpetuals, a contract on 1,000 coins"),
        ("BABYDOGEUSDT", "is 1MBABYDOGEUSDT among perpetuals, a contract on 1,000,000 coins"),
        ("TSLAUSDT", "a share or a commodity"),
        ("BTCUSDT_270326", "a delivery date"),
        ("BTCDOMUSDT", "underlyingType is INDEX"),
        ("INCHUSDT", "Did you mean 1INCHUSDT"),
    ],
)
def test_a_name_that_is_no_perpetual_on_a_coin_is_explained(symbol, words):
    info = listing(
        *map(contract, ("1000PEPEUSDT", "1MBABYDOGEUSDT", "1INCHUSDT")),
        contract("TSLAUSDT", contractType="TRADIFI_PERPETUAL", underlyingType="EQUITY"),
        contract("BTCUSDT_270326", contractType="CURRENT_QUARTER"),
        contract("BTCDOMUSDT", underlyingType="INDEX"),
    )
    with pytest.raises(UserError, match=rf"{symbol} \(in market.symbols\).*{words}"):
        choose_instruments([symbol], info, {})


def test_a_contract_is_settled_by_its_status_or_by_vanishing_after_its_date():
    def is_settled(now, before, *contracts):
        return choose_instruments(["AUSDT"], listing(*contracts), before, now)["AUSDT"].is_settled

    unscheduled = listing(contract("AUSDT")).instruments
    scheduled = listing(contract("AUSDT", deliveryDate=LIVE)).instruments
    assert is_settled(LIVE, scheduled, contract("AUSDT", status="SETTLING", deliveryDate=LIVE))
    assert not is_settled(LIVE, scheduled, contract("AUSDT", status="PRE_SETTLE", deliveryDate=LIVE))
    assert is_settled(LIVE, scheduled)
    assert not is_settled(LIVE - 1, scheduled)
    assert not is_settled(LIVE, unscheduled)


async def test_a_share_enters_no_universe():
    with served(standing_still(tokenised_shares=["ETHUSDT"])) as url:
        async with FuturesRest(url) as rest:
            assert await most_traded_pairs(rest, "USDT", 5, LIVE) == ["BTCUSDT"]


async def test_settlements_come_in_pages_as_a_backtest_charges_them_and_none_before_its_time():
    with served(simulator := standing_still()) as url:
        async with FuturesRest(url) as rest:
            pages = [page async for page in rest.settlements("BTCUSDT", START + 4 * HOUR, LIVE + DAY)]
            base = [row async for page in rest.settlements("ETHUSDT", START, START + DAY) for row in page]
    assert [*map(len, pages)] == [200, 200, 19]
    assert [row for page in pages for row in page] == RECORDED.completed_by(BTC).between(
        START + 4 * HOUR, LIVE
    )
    assert base == [(START + hour * HOUR, 0.0001, ETH.close[hour - 1]) for hour in (8, 16, 24)]
    assert simulator.requests["/fapi/v1/fundingRate"] == 4


async def answered_with(rows, rest_then=lambda rest: None):
    with served(any_route(JSONResponse(rows))) as url:
        async with FuturesRest(url) as rest:
            rest_then(rest)
            return [row async for page in rest.settlements("BTCUSDT", START, LIVE) for row in page]


async def test_an_empty_mark_is_zero_and_an_impossible_rate_is_refused():
    row = {"fundingTime": START + HOUR + 13, "fundingRate": "-0.00012000", "markPrice": ""}
    assert await answered_with([row]) == [(START + HOUR, -0.00012, 0)]
    with pytest.raises(Unavailable, match="does not answer /fapi/v1/fundingRate as Binance does"):
        await answered_with([row | {"fundingRate": "NaN"}])


async def test_requests_for_funding_keep_to_their_own_limit(monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    def after(requests):
        return lambda rest: setattr(rest, "_funding_asked", deque([900.0] * requests, maxlen=400))

    monkeypatch.setattr(futures, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(futures, "time", SimpleNamespace(monotonic=lambda: 1000.0))
    await answered_with([], after(399))
    await answered_with([], after(400))
    assert slept == [200]


async def test_a_few_bars_are_asked_for_at_the_lowest_weight():
    limits = []

    async def note(request):
        limits.append(int(request.query_params["limit"]))
        return JSONResponse([])

    with served(any_route(note)) as url:
        async with FuturesRest(url) as rest:
            for bars in (3, 5000):
                assert await anext(rest.rows("BTCUSDT", HOUR, START, START + bars * HOUR), None) is None
    assert limits == [3, 1000]


@pytest.mark.parametrize(
    ("path", "kinds"),
    [("/market", {"kline", "markPriceUpdate"}), ("/public", {"bookTicker"}), ("", {"bookTicker"})],
)
async def test_each_route_silently_lacks_the_others_streams(path, kinds):
    with served(Simulator(MARKET, 100, lockstep=False)) as url:
        names = "btcusdt@kline_1h/btcusdt@markPrice/btcusdt@bookTicker"
        async with connect(f"{url.replace('http', 'ws')}{path}/stream?streams={names}", proxy=None) as socket:
            messages = [json.loads(await socket.recv()) for _ in range(4)]
    assert {message["data"]["e"] for message in messages} == kinds


def test_a_quote_that_waited_in_a_buffer_keeps_the_exchanges_stamp():
    event = {"e": "bookTicker", "E": LIVE, "b": "10", "a": "11"}
    assert (payloads.quote(event, LIVE + MINUTE).time, payloads.quote(event, LIVE - 5).time) == (
        LIVE,
        LIVE - 5,
    )


async def test_a_region_block_names_the_ways_out_of_this_venue():
    with served(standing_still(refuse_rest=451, refuse_handshake=451)) as url:
        async with FuturesRest(url) as rest:
            with pytest.raises(RegionBlock, match=r"HTTP 451.*closes its perpetuals.*remem demo --venue"):
                await rest.server_time()
        with pytest.raises(RegionBlock, match="closes its perpetuals"):
            async with open_stream(url.replace("http", "ws"), ["BTCUSDT"], HOUR, "/market"):
                pass


async def test_a_simulator_of_the_other_venue_says_so():
    with served(standing_still()) as url:
        async with BinanceRest(url) as rest:
            with pytest.raises(UserError, match=f'serves exchange.venue = "{FUTURES}"'):
                await rest.server_time()


@pytest.mark.parametrize("futures_first", [True, False])
async def test_a_home_never_takes_both_kinds_of_candles(tmp_path, futures_first):
    async def start(on_futures):
        values = HOURLY if on_futures else {"market.interval": "1h"}
        with served(standing_still(MARKET if on_futures else MARKET._replace(funding=None))) as url:
            settings = settings_for(url, ["BTCUSDT"], values | {"market.history_days": 1}, lockstep=False)
            async with running(settings, Home(tmp_path), ["feed"]) as bot:
                await until(lambda: bot["feed"].phase == "trading")
                return await bot["feed"].funding("BTCUSDT", 0, NEVER)

    assert bool(await start(futures_first)) == futures_first
    with pytest.raises(UserError, match="This home holds candles from a simulator"):
        await start(not futures_first)


async def download(simulator, folder, start, end=None, symbol="BTCUSDT", values=HOURLY):
    with served(simulator) as url:
        settings = settings_for(url, [symbol], values, lockstep=False)
        await download_with_progress(settings, CandleFolder(folder, HOUR), start, end)


@pytest.fixture
def own_logs(monkeypatch):
    monkeypatch.setattr("remem_cli.output.downloading.configure_logs", lambda *_: None)


@pytest.mark.parametrize("faults", [{}, {"missing_month": True}], ids=str)
async def test_a_download_is_what_a_backtest_reads_and_it_fills_its_own_holes(
    tmp_path, capsys, own_logs, faults
):
    await download(standing_still(**faults), tmp_path, "2024-01-10", "2024-01-12")
    await download(standing_still(**faults), tmp_path, "2024-03-02", "2024-03-04")
    capsys.readouterr()
    await download(standing_still(**faults), tmp_path, "2024-01-05")
    (candles,), funding = read_candles([tmp_path]), read_funding([tmp_path])["BTCUSDT"]
    assert candles.rows() == BTC.between(START + 4 * DAY, LIVE - HOUR).rows()
    assert funding.completed_by(candles).rows == RECORDED.completed_by(candles).rows
    sources = "372 by REST" if faults else "323 from the archive, 49 by REST"
    assert f"BTCUSDT: 396 settlements ({sources}, 24 already there)." in capsys.readouterr().out
    with pytest.raises(UserError, match=f"holds candles from a simulator of {FUTURES}, not a simulator"):
        spot = standing_still(MARKET._replace(funding=None))
        await download(spot, tmp_path, "2024-01-05", values={"market.interval": "1h"})


async def test_where_rest_is_blocked_a_download_keeps_the_archives_months(tmp_path, capsys, own_logs):
    await download(standing_still(refuse_rest=451), tmp_path, "2024-02-27", "2024-03-04")
    assert read_funding([tmp_path])["BTCUSDT"].times[-1] == START + 60 * DAY - 4 * HOUR
    assert "days from 2024-03-01 on lack their funding" in capsys.readouterr().out


async def test_a_download_ends_with_its_contract_and_refuses_a_share(tmp_path, own_logs):
    simulator = standing_still(delivery={"BTCUSDT": LIVE - DAY}, tokenised_shares=["ETHUSDT"])
    await download(simulator, tmp_path, "2024-03-08")
    assert read_candles([tmp_path])[0].known_at[-1] == LIVE - DAY
    with pytest.raises(UserError, match=r"ETHUSDT .* is a perpetual on a share"):
        await download(simulator, tmp_path, "2024-03-08", symbol="ETHUSDT")


@pytest.mark.parametrize(
    ("faults", "level", "words"),
    [
        ({}, "ok", "its funding and both routes of its stream answer"),
        ({"route_down": "public"}, "FAULT", "/public answers HTTP 503"),
        ({"route_down": "market"}, "FAULT", "/market answers HTTP 503"),
        ({"silent": True}, "FAULT", "sends nothing"),
        ({"refuse_funding": True}, "FAULT", "HTTP 403"),
    ],
    ids=str,
)
async def test_the_doctor_tries_funding_and_both_routes(tmp_path, monkeypatch, faults, level, words):
    with served(standing_still(**faults)) as url:
        values = {"exchange.rest_url": url, "market.symbols": "BTCUSDT", "embedding.provider": "hashing"}
        for name, value in as_environment(HOURLY | values).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("REMEM_EXCHANGE__SILENCE_S", "0.3" if "silent" in faults else "90")
        findings = await examine(Home(tmp_path), None, debate=False, notify=False)
    (found,) = (each for each in findings if each.subject == "Exchange")
    assert (found.level, words in found.text) == (level, True), found.text
