"""Funding, as the archive, Freqtrade, the REST API and people write it."""

import json
import zipfile

import polars as pl
import pytest

from remem.errors import UserError
from remem.files import ReadOptions, funding_from_frame, read_candles, read_funding
from remem.times import HOUR, MINUTE, iso, parse_time

START = parse_time("2024-01-01")
TIMES = [START + 8 * HOUR * step for step in range(6)]
RATES = [0.0001, 0.0001, -0.00023456, 0.0, 0.0001, 0.00031]
ROWS = list(zip(TIMES, RATES, strict=True))
DATE = pl.col("date").cast(pl.Datetime("ms", "UTC"))


def write(folder, name, header, lines):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*filter(None, [header]), *lines]) + "\n")
    return path


def rates_file(folder, rates, title="rate", gap=8 * HOUR):
    lines = (f"{START + gap * step},{rate}" for step, rate in enumerate(rates))
    return write(folder, "BTCUSDT-funding.csv", f"time,{title}", lines)


def read(path, **options):
    notes = []
    found = read_funding([path], ReadOptions(**options), notes.extend)
    return {symbol: each.rows for symbol, each in found.items()}, notes


def freqtrade(folder, name, times, opens, others=None):
    others = opens if others is None else others
    columns = {"date": times, "open": opens, **dict.fromkeys(("high", "low", "close"), others), "volume": 0.0}
    pl.DataFrame(columns).with_columns(DATE).write_ipc(folder / name)


EXPECTED = {"BTCUSDT": [(time, rate, 0.0) for time, rate in ROWS]}


@pytest.mark.parametrize("header", ["calc_time,funding_interval_hours,last_funding_rate", ""])
def test_the_archives_times_are_put_on_the_hour(tmp_path, header):
    inner = write(tmp_path, "BTCUSDT-fundingRate-2024-01.csv", header, (f"{t + 7},8,{r}" for t, r in ROWS))
    with zipfile.ZipFile(packed := inner.with_suffix(".zip"), "w") as archive:
        archive.write(inner, inner.name)
    assert read(packed) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("funding_time,funding_rate", lambda t, r: f"{t},{r:.8f}"),
        ("", lambda t, r: f"{t},{r}"),
        ("Date;Rate", lambda t, r: f"{iso(t)};{r:.8f}".replace(".", ",")),
        ("Time,Contracts,Funding Interval,Funding Rate", lambda t, r: f"{iso(t)},BTCUSDT Perpetual,8h,{r:%}"),
        ("time,Funding rate (%)", lambda t, r: f"{t},{100 * r}"),
        ("time,funding_rate_bps", lambda t, r: f"{t},{10_000 * r}"),
    ],
)
def test_plain_files_give_the_same_fractions(tmp_path, header, line):
    assert read(write(tmp_path, "BTCUSDT.csv", header, (line(*row) for row in ROWS))) == (EXPECTED, [])


def test_rest_rows_name_their_symbols_and_may_lack_a_mark(tmp_path):
    rows = [
        {"symbol": "BTCUSDT", "fundingTime": START + 1, "fundingRate": "0.00010000", "markPrice": ""},
        {"symbol": "ETHUSDT", "fundingTime": START, "fundingRate": "-0.00020000", "markPrice": "2300.5"},
    ]
    (path := tmp_path / "answer.json").write_text(json.dumps(rows))
    assert read(path)[0] == {"BTCUSDT": [(START, 0.0001, 0)], "ETHUSDT": [(START, -0.0002, 2300.5)]}


def test_freqtrades_folder_gives_each_reader_its_own_files(tmp_path, caplog):
    hours = list(range(START, TIMES[-1] + 1, HOUR))
    freqtrade(tmp_path, "PERP_USDT_USDT-1h-futures.feather", hours, 100.0)
    freqtrade(tmp_path, "BTC_USDT_USDT-1h-futures.feather", hours, 100.0)
    freqtrade(tmp_path, "BTC_USDT_USDT-1h-mark.feather", hours, [200.0 + n for n in range(len(hours))])
    filled = [dict(ROWS).get(hour, 0.0) for hour in hours]
    freqtrade(tmp_path, "BTC_USDT_USDT-1h-funding_rate.feather", hours, filled, others=0.0)
    newer = pl.DataFrame({"date": TIMES, "funding_rate": RATES}).with_columns(DATE)
    newer.write_ipc(tmp_path / "PERP_USDT_USDT-1h-funding_rate.feather")
    (tmp_path / "ETH_USDT_USDT-8h-funding_rate.json").write_text(json.dumps([[*r, 0, 0, 0, 0] for r in ROWS]))

    found, notes = read(tmp_path)
    assert found["BTCUSDT"] == [(time, rate, 200 + 8 * step) for step, (time, rate) in enumerate(ROWS)]
    assert found["PERPUSDT"] == found["ETHUSDT"] == EXPECTED["BTCUSDT"]
    market = read_candles([tmp_path])
    assert [(each.symbol, each.close.max()) for each in market] == [("BTCUSDT", 100), ("PERPUSDT", 100)]
    assert (notes, caplog.messages) == ([], [])
    with pytest.raises(UserError, match="Give it with --funding"):
        read_candles([tmp_path / "BTC_USDT_USDT-1h-funding_rate.feather"])


def test_a_download_folder_gives_each_reader_its_own_files(tmp_path, caplog):
    bars = [f"{time},9,9,9,9,1" for time in TIMES]
    write(tmp_path, "BTCUSDT-8h.csv", "open_time,open,high,low,close,volume", bars)
    write(tmp_path, "ETHUSDT-8h.csv", "", bars)
    write(tmp_path, "markPriceKlines/BTCUSDT/8h/BTCUSDT-8h-2024-01.csv", "", [f"{START},7,7,7,7,0"])
    rates_file(tmp_path, RATES)
    assert read(tmp_path) == ({"BTCUSDT": [(START, 0.0001, 7), *EXPECTED["BTCUSDT"][1:]]}, [])
    assert [(len(each), each.close[0]) for each in read_candles([tmp_path])] == [(6, 9), (6, 9)]
    assert not caplog.messages


@pytest.mark.parametrize("percent", [[0.01, 0.01, 0.01, -0.02], [0.08, 0.11, 0.03, 0.04]])
def test_rates_that_can_only_be_percent_are_read_so_with_a_note(tmp_path, percent):
    found, notes = read(rates_file(tmp_path, percent))
    assert [rate for _, rate, _ in found["BTCUSDT"]] == pytest.approx([each / 100 for each in percent])
    assert "can only be percent" in notes[0]


@pytest.mark.parametrize(
    ("rates", "title"), [([-0.02, -0.02, -0.01234567], "rate"), ([0.01, 0.02, 0.01], "rate (fraction)")]
)
def test_the_high_fractions_of_a_squeeze_stay_fractions(tmp_path, rates, title):
    assert [rate for _, rate, _ in read(rates_file(tmp_path, rates, title))[0]["BTCUSDT"]] == rates


@pytest.mark.parametrize(
    ("rates", "title", "gap", "message"),
    [
        ([0.012, 0.02, -0.004], "rate", 8 * HOUR, r"row 2: the rate 0.012 could be 0.012% or, .* 1.2%"),
        ([0.01] * 4 + [0.0001] * 4, "rate", 8 * HOUR, "could be"),
        ([1, 1, 1.5, 2], "rate", 8 * HOUR, "could be"),
        (["0.01%", 0.0001], "rate", 8 * HOUR, "row 3: the rate 0.0001 lacks the % sign"),
        (RATES, "rate (%)", 8 * HOUR, "look like fractions"),
        ([10.95], "funding rate (APR)", 8 * HOUR, "yearly rate"),
        ([*RATES, 0.3], "rate", 8 * HOUR, "row 8: a rate of 30.00% is beyond"),
        ([0.0001, 0.0002], "rate", 1, "conflicts with another of BTCUSDT"),
        (RATES, "rate", 5 * MINUTE, "5m apart"),
        ([step // 8 / 10_000 + 0.0001 for step in range(48)], "rate", HOUR, "repeats each rate"),
        (RATES, "close", 8 * HOUR, "no column for rate"),
    ],
)
def test_what_is_ambiguous_or_no_settlement_is_refused(tmp_path, rates, title, gap, message):
    with pytest.raises(UserError, match=message):
        read(rates_file(tmp_path, rates, title, gap).parent)


def test_a_file_that_names_no_symbol_needs_one(tmp_path):
    path = rates_file(tmp_path, RATES, "x").rename(tmp_path / "funding.csv")
    with pytest.raises(UserError, match="does not say whose"):
        read(path, columns=["rate=x"])
    assert read(path, symbol="btc/usdt", columns=["rate=x"])[0] == EXPECTED


def test_a_folder_without_funding_is_refused(tmp_path):
    write(tmp_path, "BTCUSDT-8h.csv", "", [f"{time},9,9,9,9,1" for time in TIMES])
    with pytest.raises(UserError, match="There is no funding in"):
        read(tmp_path)


def test_a_frame_is_read_as_a_file_is():
    found = funding_from_frame(pl.DataFrame({"time": TIMES, "rate": RATES}), "BTCUSDT")
    assert found["BTCUSDT"].rows == EXPECTED["BTCUSDT"]
