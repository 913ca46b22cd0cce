"""The most traded pairs: the rule, and the choice at each start of a live feed."""

from dataclasses import replace

import httpx2
import numpy as np
import pytest
from typer.testing import CliRunner

from remem.errors import UserError
from remem.files import read_candles
from remem.market.tokenised_shares import is_named_as_a_share
from remem.market.universe import is_derived, monthly_universe, most_traded
from remem.settings.feed import MarketSettings
from remem.times import DAY, HOUR, parse_time
from remem_cli.main import app
from remem_feed.binance.rest import BinanceRest
from remem_feed.universe import symbols_to_trade
from remem_simulator import Scenario, Simulator
from tests.support.bots import as_environment, until
from tests.support.feeds import batches, feed_of, portfolios, replayed
from tests.support.markets import START, from_closes, random_walk
from tests.support.servers import served

pytestmark = pytest.mark.slow

NOW = START + 100 * DAY


def traded(candles, turnover):
    return replace(candles, volume=turnover / candles.close)


def coin(name, turnover, first_day=0, last_day=200):
    seed, days = sum(name.encode()), last_day - first_day
    return traded(random_walk(days, seed, f"{name}USDT", DAY, START + first_day * DAY), turnover)


def by_symbol(*coins):
    return {candles.symbol: candles for candles in coins}


def test_the_most_traded_come_first_and_one_days_frenzy_counts_for_nothing():
    frenzy = coin("CCC", np.where(np.arange(200) == 95, 1e9, 1))
    daily = by_symbol(coin("AAA", 5), coin("BBB", 9), frenzy)
    assert most_traded(daily, 2, NOW) == ["BBBUSDT", "AAAUSDT"]


def copy_of_aaa(leverage):
    closes = coin("AAA", 1).close
    return from_closes((closes / closes[0]) ** leverage, "ZZZUSDT", DAY)


@pytest.mark.parametrize(
    "rival",
    [
        pytest.param(coin("USDC", 9), id="a stablecoin"),
        pytest.param(coin("WBTC", 9), id="a wrapped coin"),
        pytest.param(coin("AAAUP", 9), id="a leveraged token"),
        pytest.param(coin("SPCXB", 9), id="a tokenised share"),
        pytest.param(coin("SOXLB", 9), id="a tokenised fund"),
        pytest.param(coin("ZZZ", 9, first_day=41), id="too young"),
        pytest.param(coin("ZZZ", 9, last_day=99), id="delisted"),
        pytest.param(
            traded(from_closes(1 + np.arange(200) % 2 / 1000, "ZZZUSDT", DAY), 9), id="an unnamed peg"
        ),
        pytest.param(traded(copy_of_aaa(1), 4), id="an unnamed wrapper"),
        pytest.param(traded(copy_of_aaa(-3), 4), id="an unnamed short token"),
    ],
)
def test_the_universe_leaves_out(rival):
    assert most_traded(by_symbol(coin("AAA", 5), coin("BBB", 1), rival), 3, NOW) == ["AAAUSDT", "BBBUSDT"]


def test_a_coin_whose_name_only_ends_like_a_leveraged_tokens_stays():
    assert not is_derived("JUPUSDT", ["BTCUSDT", "JUPUSDT"])


def test_no_coin_of_the_archive_is_taken_for_a_tokenised_share(market_data):
    symbols = {path.name.split("-")[0] for path in (market_data / "universe_1d").glob("*.csv.gz")}
    assert {"BNBUSDT", "ARBUSDT", "SHIBUSDT"} <= symbols
    assert not any(map(is_named_as_a_share, {*symbols, "MUB"}))


def test_no_months_choice_changes_when_the_later_bars_are_taken_away():
    rising = coin("BBB", np.linspace(1, 10, 200))
    daily = by_symbol(coin("AAA", 5), rising, coin("CCC", 99, first_day=100), coin("DDD", 7, last_day=80))
    months = monthly_universe(daily, 1)
    assert [sorted(chosen) for _, chosen in months] == [
        *([], [], ["DDDUSDT"], ["AAAUSDT"]),
        *(["BBBUSDT"], ["BBBUSDT"], ["CCCUSDT"]),
    ]
    assert months[2][0] == parse_time("2024-03-01")
    for midnight, chosen in months:
        known = {symbol: part for symbol, days in daily.items() if (part := days.between(end=midnight))}
        assert set(most_traded(known, 1, midnight)) == chosen


def test_on_real_bars_dead_coins_are_chosen_in_their_time_and_stablecoins_never(market_data):
    names = ("BTC", "ETH", "LUNA", "FTT", "XRP", "BUSD", "USDC", "TUSD", "FDUSD", "UST", "PAX", "EUR")
    files = [market_data / f"universe_1d/{name}USDT-1d.csv.gz" for name in names]
    months = dict(monthly_universe(by_symbol(*read_candles(files)), 20))
    assert set().union(*months.values()) == {f"{name}USDT" for name in names[:5]}
    assert months[parse_time("2023-01-01")] == {"BTCUSDT", "ETHUSDT", "XRPUSDT", "LUNAUSDT"}


def exchange(turnovers, days=1):
    """Each coin has its first turnover until `NOW`, and its second for `days` after."""
    market = []
    for name, (before, after) in turnovers.items():
        candles = random_walk(6 * 130, sum(name.encode()), f"{name}USDT", 4 * HOUR)
        market.append(traded(candles, np.where(candles.open_time < NOW, before, after)))
    return Simulator(Scenario([candles.between(end=NOW + days * DAY) for candles in market], NOW))


async def test_each_start_chooses_anew_and_a_coin_that_has_left_is_fed_until_it_is_sold(tmp_path):
    turnovers = {"AAA": (9e6, 1e6), "BBB": (8e6, 8e6), "CCC": (1e6, 9e6), "USDC": (9e7, 9e7)}
    values = {"market.interval": "4h", "market.universe": 2, "market.history_days": 2}
    values |= portfolios(main="hold")
    seen = []
    for days in (17, 18, 19):
        async with replayed(exchange(turnovers, days), tmp_path, ["BTCUSDT"], values) as bot:
            positions = (await bot.executor.portfolio()).positions
            fed = (await batches(bot.feed))[-1].bars
            seen.append(
                {
                    "chosen": [symbol[:3] for symbol in (await bot.feed.market()).symbols],
                    "fed": [bar.symbol[:3] for bar in fed],
                    "held": [position.symbol[:3] for position in positions if not position.dust],
                }
            )
    assert seen == [
        {"chosen": ["AAA", "BBB"], "fed": ["AAA", "BBB"], "held": ["AAA", "BBB"]},
        {"chosen": ["BBB", "CCC"], "fed": ["AAA", "BBB", "CCC"], "held": ["BBB", "CCC"]},
        {"chosen": ["BBB", "CCC"], "fed": ["BBB", "CCC"], "held": ["BBB", "CCC"]},
    ]


async def test_shares_that_only_the_exchange_marks_are_left_out_and_crowd_no_coin_off_the_shortlist():
    shares = {f"NEW{number}B": (9e6, 9e6) for number in range(55)}
    simulator = exchange(shares | {"SPCXB": (9e6, 9e6), "BNB": (3, 3), "SHIB": (2, 2), "AAA": (1, 1)})
    with served(simulator) as url:
        marked = [f"{name}USDT" for name in shares]
        httpx2.post(f"{url}/simulator/faults", json={"tokenised_shares": marked}).raise_for_status()
        async with BinanceRest(url) as rest:
            assert await symbols_to_trade(rest, MarketSettings(universe=2)) == ["BNBUSDT", "SHIBUSDT"]
            assert (await rest.exchange_info([])).shares == {*marked, "SPCXBUSDT"}


def test_the_simulator_hides_the_marker_from_a_client_that_asks_for_no_permission_sets():
    with served(exchange({"SPCXB": (1, 1)})) as url:
        shown = [
            httpx2.get(f"{url}/api/v3/exchangeInfo{query}").json()["symbols"][0]["permissionSets"]
            for query in ("", "?showPermissionSets=false")
        ]
    assert shown == [[["SPOT", "TRD_GRP_261"]], []]


async def test_a_venue_with_no_pair_in_the_quote_says_so(tmp_path):
    values = {"market.interval": "4h", "market.universe": 2, "market.quote": "eur"}
    with pytest.raises(UserError, match=r"no EUR pair .* Check market.quote"):
        async with feed_of(exchange({"AAA": (1, 1)}), tmp_path, ["BTCUSDT"], values) as feed:
            await until(feed.market)


@pytest.mark.parametrize(("flags", "fetched"), [([], "BBBUSDT"), (["--symbol", "AAAUSDT"], "AAAUSDT")])
def test_a_download_takes_the_universe_unless_it_is_given_symbols(tmp_path, flags, fetched):
    with served(exchange({"AAA": (1, 1), "BBB": (2, 2)})) as url:
        settings = {"exchange.rest_url": url, "market.universe": 1, "market.interval": "4h"}
        command = ["data", "download", "--from", "2024-04-09", "--out", str(tmp_path / "out"), *flags]
        CliRunner().invoke(app, command, env=as_environment(settings), catch_exceptions=False)
    assert [candles.symbol for candles in read_candles([tmp_path / "out"])] == [fetched]
