"""One reader, whatever form a file comes in."""

import io
import json
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.errors import UserError
from remem.files import (
    ReadOptions,
    read_candles,
    read_headlines,
    read_sentiment,
    read_trades,
    survey_candles,
)
from remem.times import DAY, HOUR, MINUTE, iso, parse_time
from tests.support.markets import frame_of, random_walk
from tests.support.processes import remem

WILD = {
    "binance_futures_header_LTCUSDT-1m.csv": ("LTCUSDT", MINUTE, 300, "2026-02-01T04:59", 59.53, 264.446),
    "binance_spot_noheader_ms_ADABTC-1m.csv": ("ADABTC", MINUTE, 10, "2021-11-27T00:09", 0.00002865, 8160.5),
    "binance_spot_noheader_us_BTCUSDT-5m.csv": (
        "BTCUSDT",
        5 * MINUTE,
        300,
        "2025-01-02T00:55",
        95128.59,
        49.37254,
    ),
    "cryptodatadownload_urlrow_desc_BTCUSDT-1h.csv": (
        "BTCUSDT",
        HOUR,
        300,
        "2020-12-30T00:00",
        27392.05,
        36.524428,
    ),
    "freqtrade_BTC_USDT-1m.json": ("BTCUSDT", MINUTE, 300, "2025-06-01T22:22", 105582.38, 5.81571),
    "freqtrade_PEPE_USDT-5m.feather": (
        "PEPEUSDT",
        5 * MINUTE,
        300,
        "2025-01-02T00:55",
        0.00001946,
        65875458514,
    ),
    "metatrader_tabs_AUDCAD-1d.csv": ("AUDCAD", DAY, 301, "2008-01-10T00:00", 0.90207, 88),
    "tradingview_novolume_BTCUSDT-1m.csv": ("BTCUSDT", MINUTE, 300, "2024-06-24T21:52", 60031.4, 0),
    "yahoo_BTC-USD-1d.csv": ("BTCUSD", DAY, 300, "2021-08-31T00:00", 47286.210938, 35009957888),
}
CLEAN = random_walk(40, interval=HOUR, start=parse_time("2024-03-12"))
HEADER = "time,open,high,low,close,volume\n"
TIMES = {
    "ms": lambda at: f"{at.timestamp() * 1000:.0f}",
    "seconds": lambda at: f"{at.timestamp():.0f}",
    "microseconds": lambda at: f"{at.timestamp() * 1e6:.0f}",
    "iso": lambda at: at.isoformat(),
    "another zone": lambda at: at.astimezone(timezone(timedelta(hours=7))).isoformat(),
    "german": lambda at: f"{at:%d.%m.%Y %H:%M}",
    "american": lambda at: f"{at:%m/%d/%Y %I:%M %p}",
    "named month": lambda at: f"{at:%d %b %Y %H:%M:%S}",
}


def test_every_wild_file_is_read(market_data):
    found = {}
    for path in (market_data / "wild").iterdir():
        (candles,) = read_candles([path])
        time, *_, close, volume = candles.rows()[-1]
        found[path.name] = (candles.symbol, candles.interval, len(candles), iso(time)[:16], close, volume)
    assert found == WILD


@given(
    order=st.permutations(range(6)),
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    spelling=st.sampled_from(sorted(TIMES)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Prices from my broker\n\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    rows=st.permutations(CLEAN.rows()),
)
def test_any_spelling_gives_the_same_candles(
    tmp_path_factory, order, separator, comma, case, spelling, encoding, title, end, rows
):
    mark = "," if comma and separator != "," else "."
    table = [case(HEADER.strip()).split(",")] + [
        [
            TIMES[spelling](datetime.fromtimestamp(time / 1000, UTC)),
            *(str(v).replace(".", mark) for v in values),
        ]
        for time, *values in rows
    ]
    path = tmp_path_factory.mktemp("spelling") / "BTCUSDT.csv"
    path.write_bytes(
        (title + end.join(separator.join(row[at] for at in order) for row in table)).encode(encoding)
    )
    assert read_candles([path])[0].rows() == CLEAN.rows()


@pytest.mark.parametrize("kind", ["parquet", "ipc", "excel", "json", "ndjson"])
def test_other_formats_are_told_by_their_content(tmp_path, kind):
    getattr(frame_of(CLEAN), f"write_{kind}")(content := io.BytesIO())
    (path := tmp_path / "BTCUSDT.dat").write_bytes(content.getvalue())
    assert read_candles([path])[0].rows() == CLEAN.rows()


def test_a_zip_in_two_time_units_has_no_gap(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "BTCUSDT-1m.zip", "w") as archive:
        archive.writestr("BTCUSDT-1m.csv", "1735689540000,1,2,1,2,5\n1735689600000000,2,3,2,3,5\n")
    (survey,), _ = survey_candles([path])
    assert [*map(iso, survey.candles.open_time)] == ["2024-12-31T23:59:00Z", "2025-01-01T00:00:00Z"]
    assert survey.holes == []


def write(tmp_path, text, name="BTCUSDT.csv"):
    (path := tmp_path / name).write_text(text)
    return path


def test_duplicates_are_counted_and_holes_reported(tmp_path):
    lines = frame_of(CLEAN).write_csv().splitlines()
    path = write(tmp_path, "\n".join([*lines[:5], lines[4], *lines[8:]]))
    facts = json.loads(remem("data", "inspect", path, "--json").stdout)
    assert (facts["rows"], facts["missing"], facts["duplicates"]) == (37, 3, 1)
    assert facts["last_bar"]["close"] == CLEAN.close[-1]


@pytest.mark.parametrize(
    "row", ["2024-01-01 00:01,5,6,4,4.5,1", "2024-01-01 00:03,5,4,6,5,1", "2024-01-01 00:03,5,6,4,oops,1"]
)
def test_a_conflicting_impossible_or_unreadable_row_is_named(tmp_path, row):
    path = write(tmp_path, HEADER + "".join(f"2024-01-01 00:0{n},5,6,4,5,1\n" for n in range(3)) + row)
    with pytest.raises(UserError, match=r"(?s)(line|row) 5.*--skip-bad-rows"):
        read_candles([path])
    assert len(read_candles([path], ReadOptions(skip_bad_rows=True))[0]) in (2, 3)


def test_an_ambiguous_date_names_the_flag_that_settles_it(tmp_path):
    path = write(tmp_path, HEADER + "01/02/2024 00:00,5,6,4,5,1\n01/02/2024 00:01,5,6,4,5,1\n")
    with pytest.raises(UserError, match="--day-first"):
        read_candles([path])
    assert iso(read_candles([path], ReadOptions(day_first=True))[0].open_time[0]).startswith("2024-02-01")


def test_headlines_sentiment_and_trades_take_the_same_liberties(tmp_path):
    day = parse_time("2024-03-13")
    (headline,) = read_headlines(write(tmp_path, 'Export\n\nTITLE;Date\n"Up; again";13.03.2024\n'))
    assert (headline.time, headline.title) == (day + DAY, "Up; again")  # known only once its day is over
    assert [value for _, value in read_sentiment(write(tmp_path, "Value\tDate\n40\t2024-03-13\n"))] == [40]
    trades = read_trades(write(tmp_path, "Size;Side;Symbol;Date\n1,5;Sell;btc/usdt;13/03/2024\n"))
    assert trades == [(day, "BTCUSDT", "sell", 1.5)]


def test_trades_without_any_symbol_are_refused(tmp_path):
    with pytest.raises(UserError, match="names no symbol"):
        read_trades(write(tmp_path, "date,symbol,side,size\n2024-01-15,,buy,1\n"))


def test_a_data_frame_gives_the_same_candles():
    from remem.files import candles_from_frame

    frame = frame_of(CLEAN).with_columns(pl.col("open_time").cast(pl.Datetime("ms"))).reverse()
    assert candles_from_frame(frame, "BTCUSDT").rows() == CLEAN.rows()
