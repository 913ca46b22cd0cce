"""Local dates, zones, adjusted prices and the titles that vendors give their columns."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from remem.errors import UserError
from remem.files import ReadOptions, read_candles, read_headlines, read_trades
from remem.settings import Settings
from remem.times import iso
from remem_lab.backtest.backtesting import Backtest

CASES = Path(__file__).parents[1] / "fixtures/cases"
WEEKDAYS = [day for at in range(12) if (day := date(2024, 4, 1) + timedelta(at)).weekday() < 5]
"""The clocks change among them in Sydney and Auckland."""
ZONES = ["Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Tokyo", "Pacific/Honolulu"]


def write(folder, text):
    (path := folder / "file.csv").write_text(text)
    return path


def bars_at(folder, stamps):
    return write(folder, "date,open,high,low,close\n" + "".join(f"{stamp},5,9,1,4\n" for stamp in stamps))


def dates(path, **options):
    (candles,) = read_candles([path], ReadOptions(**options))
    return [date.fromisoformat(iso(time).removesuffix("T00:00:00Z")) for time in candles.open_time]


def local(zone, hour=0, days=WEEKDAYS):
    return [datetime(day.year, day.month, day.day, hour, tzinfo=ZoneInfo(zone)) for day in days]


def test_daily_bars_from_sydney_keep_their_dates():
    found = dates(CASES / "AUS-midnight-plus-ten-1d.csv")
    assert (found[0], found[-1]) == (date(2024, 6, 3), date(2024, 6, 14))


@pytest.mark.parametrize("zone", [*ZONES, "Pacific/Kiritimati"])
def test_a_daily_bar_at_local_midnight_keeps_its_date(tmp_path, zone):
    days = [WEEKDAYS[0] + timedelta(at) for at in range(14)]
    stamps = local(zone, days=days)
    assert dates(bars_at(tmp_path, stamps)) == days
    assert dates(bars_at(tmp_path, days), timezone=zone) == days
    assert dates(bars_at(tmp_path, [int(each.timestamp()) for each in stamps]), timezone=zone) == days
    frame = pl.DataFrame({"date": stamps, "open": 5, "high": 9, "low": 1, "close": 4})
    frame.write_parquet(path := tmp_path / "file.parquet")
    assert dates(path) == days


@pytest.mark.parametrize(
    ("zone", "hour"), [*((zone, 0) for zone in ZONES), ("America/New_York", 10), ("America/New_York", 16)]
)
def test_weekends_show_the_dates_of_daily_bars_that_were_saved_in_utc(tmp_path, zone, hour):
    assert dates(bars_at(tmp_path, [int(each.timestamp()) for each in local(zone, hour)])) == WEEKDAYS


@pytest.mark.parametrize("columns", ["close=Adj Close", "close=6", "time,open,high,low,-,close,volume"])
def test_open_high_and_low_are_adjusted_with_the_close(columns):
    market = read_candles([CASES / "DIV-yahoo-adjusted.csv"], ReadOptions(columns=[columns]))
    assert market[0].rows()[0][1:] == (97, 97.485, 96.515, 97, 1000)
    assert Backtest(Settings(), "hold").run(market).summary["net_return"] == pytest.approx(-0.0011, abs=1e-4)


@pytest.mark.parametrize("columns", ["close=adjClose", "open=adjOpen,high=adjHigh,low=adjLow,close=adjClose"])
def test_prices_are_adjusted_once(tmp_path, columns):
    rows = "2024-03-01,8,12,4,12,2,3,1,3\n2024-03-02,2,3,1,3,2,3,1,3\n"
    path = write(tmp_path, f"date,open,high,low,close,adjOpen,adjHigh,adjLow,adjClose\n{rows}")
    (candles,) = read_candles([path], ReadOptions(columns=[columns]))
    assert [row[1:5] for row in candles.rows()] == [(2, 3, 1, 3)] * 2


def test_tickers_side_by_side_are_each_adjusted(tmp_path):
    titles = ",".join(f"{title},{title}" for title in ("Adj Close", "Close", "High", "Low", "Open"))
    rows = "".join(f"2024-03-0{day},4,2,8,8,12,12,4,4,8,8\n" for day in (1, 2))
    path = write(tmp_path, f"Price,{titles}\nTicker{',AAA,BBB' * 5}\n{rows}")
    market = read_candles([path], ReadOptions(columns=["close=Adj Close"]))
    assert [each.rows()[0][1:5] for each in market] == [(4, 6, 2, 4), (2, 3, 1, 2)]


@pytest.mark.parametrize(("title", "days"), [("Adj Close", 2), ("Fechamento", 10)])
def test_an_adjusted_close_alone_is_refused(tmp_path, title, days):
    rows = "".join(f"{day},100,101,99,97\n" for day in WEEKDAYS[:days])
    with pytest.raises(UserError, match="open, high and low are not adjusted"):
        read_candles(
            [write(tmp_path, f"date,open,high,low,{title}\n{rows}")], ReadOptions(columns=["close=5"])
        )


def test_tushares_codes_are_symbols():
    market = read_candles([CASES / "tushare-two-stocks.csv"])
    assert [(each.symbol, len(each), each.close[-1]) for each in market] == [
        ("999001.SZ", 10, 12),
        ("999002.SH", 10, 31.82),
    ]


@pytest.mark.parametrize("kind", ["csv", "parquet", "json"])
@pytest.mark.parametrize("skip", [False, True])
def test_the_column_that_tells_conflicting_rows_apart_is_offered(tmp_path, kind, skip):
    frame = pl.read_csv(CASES / "tushare-two-stocks.csv").rename({"ts_code": "Papier"}).sort("Papier")
    getattr(frame.select(pl.exclude("Papier"), "Papier"), f"write_{kind}")(path := tmp_path / f"two.{kind}")
    with pytest.raises(UserError, match="--columns 'symbol=Papier'"):
        read_candles([path], ReadOptions(skip_bad_rows=skip))
    assert len(read_candles([path], ReadOptions(columns=["symbol=Papier"]))) == 2


def test_no_column_is_offered_for_a_plain_conflict(tmp_path):
    rows = "2024-03-01,5,9,1,4,7\n2024-03-02,5,9,1,4,8\n2024-03-02,5,9,1,3,9\n"
    with pytest.raises(UserError, match="conflicting") as refusal:
        read_candles([write(tmp_path, f"date,open,high,low,close,trades\n{rows}")])
    assert "symbol=" not in str(refusal.value)


def test_a_column_of_zones_is_followed():
    assert [(iso(time), *rest) for time, *rest in read_trades(CASES / "trades-zone-column.csv")] == [
        ("2023-03-06T23:30:00Z", "DEMO", "buy", 2.5),
        ("2023-04-19T23:45:00Z", "DEMO", "sell", 1.2),
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,tz", "2025-03-14 11:30,Asia/Tokyo"),
        ("time,UTC offset", "2025-03-14 04:30,2"),
        ("time,Time Zone", "2025-03-14 02:30Z,Asia/Tokyo"),
        ("Time (UTC),timezone", "2025-03-14 02:30,Asia/Tokyo"),
        ("time,timezone", "2025-03-14 02:30,"),
        ("Date,Time (CET)", "2025-03-14,03:30"),
        ("Publish Date,Publish Time", "2025-03-14,02:30"),
        ("Publication date,Time", "2025-03-14,02:30"),
        ("datePublished", "2025-03-14 02:30"),
        ("time_published", "20250314T023000"),
        ("created_utc", "1741919400"),
        ("date", '"03/14/2025, 03:30 AM, +0100 CET"'),
        ("date", "2025-03-14 02:30:00 +0000UTC"),
        ("date", "2025-03-13 21:30 EST (UTC-5)"),
        ("date", "2025-03-13 21:30 \u221205:00"),
        ("date", "2025-03-13 22:30 ET"),
        ("date", "2025-03-13 21:30 Etc/GMT+5"),
        ("date", "Fri Mar 14 02:30:00 +0000 2025"),
    ],
)
def test_each_way_to_give_a_headlines_time_gives_the_same_one(tmp_path, header, row):
    (headline,) = read_headlines(write(tmp_path, f"{header},title\n{row},Fees fall\n"))
    assert iso(headline.time) == "2025-03-14T02:30:00Z"


@pytest.mark.parametrize("zone", ["IST", "-300", "Mars/Olympus"])
def test_a_doubtful_zone_in_a_column_is_refused(tmp_path, zone):
    with pytest.raises(UserError, match="does not name one time zone"):
        read_headlines(write(tmp_path, f"time,timezone,title\n2025-03-14 02:30,{zone},Fees fall\n"))


@pytest.mark.parametrize(
    ("case", "times"),
    [
        ("publish-date", ["2023-03-06T09:00:00Z", "2023-03-20T17:30:00Z"]),
        ("offset-and-utc", ["2025-03-14T02:30:00Z", "2025-03-17T19:05:00Z"]),
    ],
)
def test_a_vendors_headlines_are_read(case, times):
    assert [iso(each.time) for each in read_headlines(CASES / f"news-{case}.csv")] == times


def test_a_number_of_shares_is_the_size():
    trades = read_trades(CASES / "trades-no-of-shares.csv")
    assert [(each.side, each.size) for each in trades] == [("buy", 2.5), ("sell", 1.2)]


@pytest.mark.parametrize("title", ["Number of shares", "# of Shares", "Share count", "No. of units"])
def test_a_count_of_shares_goes_before_an_amount_of_money(tmp_path, title):
    path = write(
        tmp_path, f"Run Date,Action,Currency,Security,Amount,{title}\n2023-03-06,Buy,USD,DEMO,250,2.5\n"
    )
    assert read_trades(path)[0][1:] == ("DEMO", "buy", 2.5)


def test_advice_names_the_field_that_is_missing(tmp_path):
    with pytest.raises(UserError, match="--columns 'time=ITS TITLE'"):
        read_headlines(write(tmp_path, "Wann,Title\n2023-03-06 09:00,Fees fall\n"))


@pytest.mark.parametrize("spelling", ["{:.1f}", '"{:,}"'])
def test_a_date_that_was_taken_for_an_amount_is_read(tmp_path, spelling):
    assert dates(bars_at(tmp_path, [spelling.format(int(f"{day:%Y%m%d}")) for day in WEEKDAYS])) == WEEKDAYS


def test_a_total_that_sums_the_dates_too_is_no_symbol(tmp_path):
    text = (
        CASES / "tushare-two-stocks.csv"
    ).read_text() + "Total,404802158,426,434,419,427,426,1,3,125,267\n"
    assert [each.symbol for each in read_candles([write(tmp_path, text)])] == ["999001.SZ", "999002.SH"]


def test_a_whole_day_number_among_fractions_is_a_midnight(tmp_path):
    headlines = read_headlines(write(tmp_path, "time,title\n45730.5,Fees fall\n45734,Fees rise\n"))
    assert [iso(each.time) for each in headlines] == ["2025-03-14T12:00:00Z", "2025-03-18T00:00:00Z"]


@pytest.mark.parametrize("clock", ["01:45:00", "0.0729166667"])
def test_a_spreadsheets_statement_is_read(tmp_path, clock):
    rows = f",,,-\n45036,{clock},\uff24\uff25\uff2d\uff2f,1.2-\n"
    ((time, *rest),) = read_trades(write(tmp_path, f"Transaction Date,Time,Symbol,Size\n{rows}"))
    assert (iso(time), *rest) == ("2023-04-20T01:45:00Z", "DEMO", "sell", 1.2)


def days_from(first, last, weekend=(5, 6)):
    start = date.fromisoformat(first)
    days = (start + timedelta(at) for at in range((date.fromisoformat(last) - start).days + 1))
    return [day for day in days if day.weekday() not in weekend]


SAVED_AS = {
    "epochs": lambda stamp: int(stamp.timestamp()),
    "UTC": lambda stamp: stamp.astimezone(UTC),
    "local": lambda stamp: stamp,
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("zone", "hour", "first", "last"),
    [
        ("Europe/London", 0, "2023-11-01", "2024-04-30"),
        ("Europe/London", 0, "2024-03-01", "2024-04-01"),
        ("Europe/London", 0, "2024-10-23", "2024-12-31"),
        ("Australia/Sydney", 10, "2024-05-01", "2024-10-31"),
        ("Australia/Sydney", 0, "2024-04-03", "2024-10-08"),
        ("America/New_York", 10, "2024-10-01", "2024-11-05"),
        ("America/New_York", 16, "2024-02-01", "2024-03-12"),
    ],
)
def test_daily_bars_keep_their_dates_when_the_clocks_change(tmp_path, saved, zone, hour, first, last):
    days = days_from(first, last)
    assert dates(bars_at(tmp_path, map(SAVED_AS[saved], local(zone, hour, days)))) == days


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_market_from_sunday_to_thursday_keeps_its_dates(tmp_path, saved):
    days = days_from("2024-06-02", "2024-06-27", weekend=(4, 5))
    path = bars_at(tmp_path, map(SAVED_AS[saved], local("Asia/Riyadh", 15, days)))
    assert dates(path, timezone=None if saved == "local" else "Asia/Riyadh") == days


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_sydneys_midnights_keep_their_dates_in_another_zones_time(tmp_path, zone):
    stamps = [stamp.astimezone(ZoneInfo(zone)) for stamp in local("Australia/Sydney")]
    assert dates(bars_at(tmp_path, stamps)) == WEEKDAYS


def test_forexs_evening_open_is_the_next_days(tmp_path):
    evenings = local("America/New_York", 17, [day - timedelta(1) for day in WEEKDAYS])
    assert dates(bars_at(tmp_path, evenings)) == WEEKDAYS


def test_a_given_zone_dates_bars_without_weekends_that_were_saved_in_utc(tmp_path):
    days = days_from("2024-06-03", "2024-06-16", weekend=())
    path = bars_at(tmp_path, map(SAVED_AS["UTC"], local("Australia/Sydney", days=days)))
    assert dates(path, timezone="Australia/Sydney") == days


@pytest.mark.parametrize("kind", ["csv", "parquet", "json"])
@pytest.mark.parametrize(
    "cells",
    [[0, 1, 2], [1], [-1, 1], [1.0], ["demand"], ["Asia", "Japan"], ["Extreme Fear"], ["N/A"], [None]],
)
def test_a_column_called_zone_may_hold_something_else(tmp_path, kind, cells):
    times = [f"2024-03-01T{hour:02}:00:00" for hour in range(12)]
    frame = pl.DataFrame(
        {"time": times, "open": 5, "high": 9, "low": 1, "close": 4, "Zone": cells * (12 // len(cells))}
    )
    getattr(frame, f"write_{kind}")(path := tmp_path / f"file.{kind}")
    (candles,) = read_candles([path])
    assert [iso(time) for time in candles.open_time] == [f"{time}Z" for time in times]


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("time,zone", "2025-07-14 11:30,Asia/Tokyo", []),
        ("time,zone", "2025-07-14 11:30,JST", []),
        ("time,zone", "2025-07-14 11:30,+09:00", []),
        ("time,zone", "2025-07-14 11:30,9", ["zone=zone"]),
        ("time,zone", "2025-07-14 11:30,9", ["time,zone,title"]),
        ("time,zone,timezone", "2025-07-14 11:30,Asia,Asia/Tokyo", []),
        ("time,Timezone", "2025-07-13 22:30,Eastern Standard Time", []),
        ("time,Timezone", "2025-07-13 19:30,Pacific Daylight Time", []),
    ],
)
def test_a_column_that_clearly_holds_zones_is_followed(tmp_path, header, row, columns):
    path = write(tmp_path, f"{header},title\n{row},Fees fall\n")
    assert iso(read_headlines(path, ReadOptions(columns=columns))[0].time) == "2025-07-14T02:30:00Z"


@pytest.mark.parametrize(("zone", "clock"), [("Asia/Kolkata", "02:30"), ("UTC", "08:00")])
def test_the_ways_out_of_an_unknown_zone_work(tmp_path, zone, clock):
    path = write(tmp_path, "time,Timezone,title\n2025-03-14 08:00,India Standard Time,Fees fall\n")
    with pytest.raises(UserError, match=f"--timezone.*{zone}"):
        read_headlines(path)
    assert iso(read_headlines(path, ReadOptions(timezone=zone))[0].time) == f"2025-03-14T{clock}:00Z"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",news", "2025-03-14 02:30:00,Fees fall"),
        (",article,title", "2025-03-14 02:30:00,All about fees,Fees fall"),
        ("ts,created_date,title", "1741919400,2025-03-14,Fees fall"),
        ("time,release_date,title", "2025-03-14 02:30:00,2025-02-01,Fees fall"),
    ],
)
def test_a_headline_takes_its_exact_time(tmp_path, header, row):
    (headline,) = read_headlines(write(tmp_path, f"{header}\n{row}\n"))
    assert (iso(headline.time), headline.title) == ("2025-03-14T02:30:00Z", "Fees fall")


@pytest.mark.parametrize("title", ["ts", "executed_at"])
def test_a_trade_takes_its_exact_time(tmp_path, title):
    path = write(tmp_path, f"Activity Date,{title},Symbol,Side,Qty\n2025-03-14,1741919400,DEMO,buy,2\n")
    assert iso(read_trades(path)[0].time) == "2025-03-14T02:30:00Z"


@pytest.mark.parametrize("size", ["Quantity", "Shares Traded", "Traded Qty"])
def test_a_name_is_the_symbol_beside_the_prices_currency(tmp_path, size):
    path = write(tmp_path, f"Date,Name,Side,{size},Price,Currency\n2024-03-01,BTC,buy,2,400,USD\n")
    assert read_trades(path)[0][1:] == ("BTC", "buy", 2)


def test_the_prices_currency_is_no_symbol(tmp_path):
    path = write(tmp_path, "Date,Papier,Side,Quantity,Price,Currency\n2024-03-01,BTC,buy,2,400,USD\n")
    with pytest.raises(UserError, match="--columns 'symbol=ITS TITLE'"):
        read_trades(path)
