from contextlib import closing

import pytest

from remem.files import read_candles
from remem.runtime.database import Database
from remem.times import DAY, parse_time
from remem_cli.output.downloading import download_range
from remem_feed.store import MIGRATIONS, CandleStore
from tests.support.bots import make_settings
from tests.support.markets import START, random_walk, scenario, simulator_of, write_market
from tests.support.processes import remem
from tests.support.servers import served

pytestmark = pytest.mark.slow

MARKET = scenario(hours=1, history_days=40.5, symbols=["BTCUSDT"])


@pytest.mark.parametrize("faults", [{}, {"bad_checksum": True}], ids=str)
def test_a_download_is_exact_and_resumes(tmp_path, monkeypatch, faults):
    simulator = simulator_of(MARKET._replace(live_from=int(MARKET.live_from)), speed=0.001)
    simulator.inject(**faults)
    command = ["data", "download", "--symbol", "BTCUSDT", "--from", "2024-01-25", "--out", tmp_path / "out"]
    with served(simulator) as url:
        monkeypatch.setenv("REMEM_EXCHANGE__REST_URL", url)
        first = remem(*command, "--to", "2024-02-03")
        second = remem(*command, "--to", "2024-02-10 06:00")
    assert ("by REST" if faults else "from the archive") in first.stdout
    assert "12,960 already there" in second.stdout
    expected = MARKET.market[0].between(START + 24 * DAY, START + 40 * DAY + DAY // 4)
    assert read_candles([tmp_path / "out"])[0].rows() == expected.rows()


def test_an_import_never_changes_a_stored_candle(tmp_path):
    first, other = (write_market(tmp_path / str(seed), [random_walk(50, seed)]) for seed in (1, 2))
    assert "50 bars added" in remem("data", "import", first, "--home", tmp_path / "home").stdout
    assert "Nothing was imported" in remem("data", "import", other, "--home", tmp_path / "home").stderr
    assert "50 already there" in remem("data", "import", first, "--home", tmp_path / "home").stdout


def test_compaction_packs_rows_exactly_and_forgets_only_what_it_is_told_to(tmp_path):
    candles = random_walk(5 * 1440)
    with closing(Database(tmp_path / "feed", MIGRATIONS)) as database:
        store = CandleStore(database)
        store.add(candles[:1440])
        store.append([("BTCUSDT", row) for row in candles[1440:].rows()])
        store.compact("BTCUSDT", START + 4 * DAY, forget=(START + DAY, START + 2 * DAY))
        assert store.read("BTCUSDT").rows() == candles[:1440].rows() + candles[2880:].rows()
        assert database.scalar("SELECT count(*) FROM recent") == 1440


@pytest.mark.parametrize(("interval", "days"), [("1m", 90), ("30m", 90), ("1h", 180), ("4h", 720)])
def test_a_download_with_no_start_fetches_what_a_first_start_would(interval, days):
    settings = make_settings({"market.interval": interval})
    assert download_range(settings, None, None, START) == (START - days * DAY, START)


def test_a_download_of_daily_bars_with_no_start_goes_back_to_the_exchanges_first_month():
    settings = make_settings({"market.interval": "1d", "market.history_days": 1})
    assert download_range(settings, None, None, START) == (parse_time("2017-07-01"), START)
