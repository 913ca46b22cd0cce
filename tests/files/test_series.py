"""The user's own series: which column is read, and from when each row is known."""

import gzip
import pickle
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest

from remem.errors import UserError
from remem.files import read_series, series_from_frame
from remem.settings.series import SeriesSettings
from remem.times import DAY, HOUR
from tests.support.markets import START

SECONDS = START // 1000


@pytest.fixture
def read(tmp_path):
    """Gives each row as the hours from 2024 until it is known, and its value."""

    def rows(text, **settings):
        (path := tmp_path / "mine.csv").write_text(text.replace("|", "\n"))
        return in_hours(read_series("mine", SeriesSettings(path=str(path), **settings)))

    return rows


def in_hours(series):
    return list(zip(((series.known_at - START) / HOUR).tolist(), series.values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "settings", "hours"),
    [
        ("date,x|2024-01-01,1|2024-01-02,2", {}, (24, 48)),
        ("date,x|2024-01-01,1|2024-01-02,2", {"delay": "36h"}, (60, 84)),
        ("date,x|2024-01-01,1|2024-01-02,2", {"stamp": "known"}, (24, 48)),
        ("date,x|2024-01-01,1|2024-01-02,2", {"timezone": "America/New_York"}, (29, 53)),
        ("date,x|20240101,1|20240102,2", {}, (24, 48)),
        ("time,x|2024-01-01 00:00,1|2024-01-01 08:00,2", {"delay": "30m"}, (0.5, 8.5)),
        ("date,time,x|2024-01-01,03:00,1|2024-01-01,04:00,2", {}, (3, 4)),
        ("time,x|2024-01-01 12:00,1|2024-01-01,2", {}, (12, 24)),
        ("time,x|2024-01-01T00:00:00Z,1|2024-01-02T00:00:00Z,2", {}, (24, 48)),
        ("time,x|2024-01-01 00:00:00-05:00,1|2024-01-02 00:00:00-05:00,2", {}, (29, 53)),
        (f"timestamp,x|{SECONDS},1|{SECONDS + 86400},2", {}, (24, 48)),
        (f"timestamp,x|{SECONDS},1|{SECONDS + 86400},2", {"stamp": "known"}, (0, 24)),
        (f"known_at,x|{SECONDS},1|{SECONDS + 86400},2", {}, (0, 24)),
        ("date,published,x|2023-11-01,2024-01-01 13:30,1|2023-12-01,2024-01-02 13:30,2", {}, (13.5, 37.5)),
        ("open_time,x|2024-01-01 04:00,1|2024-01-01 08:00,2", {}, (8, 12)),
        ("time,x|2024-01-01 04:00,1|2024-01-01 08:00,2", {"stamp": "start"}, (8, 12)),
        ("date,x|2024-02-01,1|2024-03-01,2", {"stamp": "start"}, (62 * 24, 91 * 24)),
        ("time,open,high,low,close|2024-01-01 01:00,5,6,1,1|2024-01-01 02:00,5,6,1,2", {}, (2, 3)),
        ("time,o,h,l,c,n|2024-01-01 01:00,5,6,4,5,1|2024-01-01 02:00,5,6,4,5,2", {"column": "n"}, (2, 3)),
        (f"{START},5,6,1,1,9|{START + HOUR},5,6,1,2,9", {"column": "5"}, (1, 2)),
    ],
)
def test_a_row_is_known_no_earlier_than_it_can_have_been(read, text, settings, hours):
    assert read(text, **settings) == list(zip(hours, (1, 2), strict=True))


def test_a_daily_export_that_ends_with_the_present_moment_is_still_one_of_dates(read):
    rows = "".join(f"{START + day * DAY},{day}|" for day in range(4))
    assert read(f"time,price|{rows}{START + 4 * DAY + HOUR},4")[-2:] == [(96, 3), (97, 4)]


@pytest.mark.parametrize(
    "text",
    [
        "date,x|2024-01-03,-2.5|2024-01-01,1000|2024-01-03,-2.5|2024-01-02,|,",
        "observation_date,DGS10|2024-01-01,1000|2024-01-02,.|2024-01-03,-2.5",
        "Export date,2024-05-01||Datum;Wert|01.01.2024;1.000,0|02.01.2024;NaN|03.01.2024;-2,5",
        ",date,symbol,rate|0,2024-01-01,BTC,1000|1,2024-01-03,BTC,-2.5",
        "index,date,rate|0,2024-01-01,1000|1,2024-01-03,-2.5",
        "date,other,mine|2024-01-01,7,1000|2024-01-03,7,-2.5",
        "date,source,rate,note|2024-01-01,Fed,1000,|2024-01-03,Fed,-2.5,week 1",
        ",0|2024-01-01,1000|2024-01-03,-2.5",
        "2024-01-01,1000|2024-01-03,-2.5",
        '{"data": [{"kind": "a", "value": "1000", "date": "2024-01-01"}, '
        '{"value": -2.5, "date": "2024-01-03"}]}',
    ],
)
def test_files_as_people_save_them_give_the_same_values(read, text):
    assert read(text) == [(24, 1000), (72, -2.5)]


@pytest.mark.parametrize(
    ("text", "settings", "told"),
    [
        ("date,rate,price|2024-01-01,1,2", {}, "may hold the values: rate, price.*series.mine.column=rate"),
        ("date,rate,price|2024-01-01,1,2", {"column": "rat"}, "has no column 'rat'; it has 'date, rate"),
        ("2024-01-01,1,2", {}, "has no header. Choose the values' `column` by its number, from 2 to 3"),
        ("when,rate|2024-01-01,1", {}, "no column for time.*`time_column`"),
        ("date,x|2024-01-01,1|2024-01-01,2", {}, "row 3: the value 2 conflicts with another row"),
        ("date,x|2024-01-01,high", {}, "row 2: the value 'high' is not a finite number"),
        ("date,x|01/02/2024,1", {}, r"ambiguous.*In \[series.mine\], the keys are timezone, day_first"),
        ("date,symbol,x|2024-01-01,A,1|2024-01-02,B,1", {}, "has rows of A, B"),
        ("date,x|2024-01-01,", {}, "no row with both a time and a value"),
    ],
)
def test_a_file_that_leaves_doubt_is_refused_with_the_way_out(read, text, settings, told):
    with pytest.raises(UserError, match=f"(?s)^Series mine: .*{told}"):
        read(text, **settings)


def test_a_folder_may_hold_a_series_in_several_formats(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"date,x\n2024-01-01,1\n"))
    pl.DataFrame({"date": [date(2024, 1, 2)], "x": [2]}).write_parquet(tmp_path / "b.parquet")
    assert in_hours(read_series("x", SeriesSettings(path=str(tmp_path)))) == [(24, 1), (48, 2)]


@pytest.mark.parametrize(
    "frame",
    [
        pd.Series([1, 0, None], pd.date_range("2024-01-01", periods=3)),
        pd.DataFrame({"x": [True, False]}, pd.date_range("2024-01-01", periods=2, tz="UTC", name="Date")),
        pl.DataFrame(
            {"time": [datetime(2024, 1, n, tzinfo=UTC) for n in (2, 1, 3)], "x": [0.0, 1.0, float("nan")]}
        ),
    ],
)
def test_a_frame_is_read_as_a_file_is(frame):
    assert in_hours(series_from_frame("x", frame, SeriesSettings())) == [(24, 1), (48, 0)]


def test_values_stay_read_only_in_another_process():
    series = series_from_frame("x", pl.DataFrame({"date": ["2024-01-01"], "x": [1]}), SeriesSettings())
    sent = pickle.loads(pickle.dumps(series))
    assert (len(sent.values_at(START + DAY - 1)), sent.values_at(START + DAY).tolist()) == (0, [1])
    with pytest.raises(ValueError, match="WRITEABLE"):
        sent.values_at(START + DAY).flags.writeable = True
