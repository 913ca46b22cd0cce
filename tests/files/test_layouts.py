"""Vendors' layouts, columns named by the user, and encodings."""

import json
from pathlib import Path

import polars as pl
import pytest

from remem.errors import UserError
from remem.files import ReadOptions, read_candles, read_headlines, read_sentiment, read_trades, survey_candles
from remem.times import iso
from tests.support.processes import remem

CASES = Path(__file__).parents[1] / "fixtures/cases"
YFINANCE = CASES / "yfinance-two-tickers.csv"
COINBASE = CASES / "AAA-USD-coinbase-array.json"
INDONESIAN = CASES / "AAAUSD-investing-indonesian.csv"


def write(folder, text, encoding="utf-8"):
    (path := folder / "file.csv").write_text(text, encoding=encoding)
    return path


def last_bars(path, **options):
    return {each.symbol: each.rows()[-1][1:] for each in read_candles([path], ReadOptions(**options))}


def tickers_above_fields(folder):
    fields, tickers, *rest = YFINANCE.read_text().splitlines()
    return write(folder, "\n".join([tickers, fields, *rest]))


def merged_titles(folder):
    _, *rest = YFINANCE.read_text().splitlines()
    return write(folder, "\n".join(["Price,Close,,High,,Low,,Open,,Volume,", *rest]))


def dates_last(folder):
    rows = (line.split(",") for line in YFINANCE.read_text().splitlines())
    return write(folder, "\n".join(",".join(reversed(row)) for row in rows))


def paired_titles_in_parquet(folder):
    fields, tickers, _, *rows = (line.split(",") for line in YFINANCE.read_text().splitlines())
    titles = ["Date", *map(str, zip(fields[1:], tickers[1:], strict=True))]
    pl.DataFrame(rows, schema=titles, orient="row").write_parquet(path := folder / "both.parquet")
    return path


def an_empty_row_after_each(folder):
    return write(folder, YFINANCE.read_text().replace("\n", "\r\r\n"))


@pytest.mark.parametrize(
    "make",
    [
        lambda _: YFINANCE,
        tickers_above_fields,
        merged_titles,
        dates_last,
        paired_titles_in_parquet,
        an_empty_row_after_each,
    ],
)
def test_tickers_side_by_side_keep_their_own_prices(tmp_path, make):
    second = {"BBBUSD": (20.1, 21.3, 20.0, 21.0, 910)}
    assert last_bars(make(tmp_path), symbol="BBB-USD") == second
    assert last_bars(make(tmp_path)) == {"AAAUSD": (103.0, 103.5, 101.7, 102.2, 4800)} | second


def test_empty_rows_under_several_tickers_are_not_worth_a_note(tmp_path):
    assert len(survey_candles([write(tmp_path, YFINANCE.read_text() + "\n\n")])[1]) == len(
        survey_candles([YFINANCE])[1]
    )


@pytest.mark.parametrize("title", ["BMW prices", "x^2 and more"])
@pytest.mark.parametrize("separator", [",", ";", "  "])
def test_a_title_is_not_taken_for_the_mark_of_a_binary_format(tmp_path, title, separator):
    table = "date,open,high,low,close\n2024-03-01,5,9,1,4\n2024-03-02,5,9,1,4\n".replace(",", separator)
    assert last_bars(write(tmp_path, f"{title}\n{table}")) == {"FILE": (5, 9, 1, 4, 0)}


@pytest.mark.parametrize("last", ["4", '"4"'])
def test_a_row_with_too_many_fields_is_named_and_a_comment_with_as_many_is_not(tmp_path, last):
    text = f"date,open,high,low,close\n# a,b,c,d,e,f\n2024-03-01,5,9,1,{last}\n2024-03-02,5,1,009,1,4\n"
    with pytest.raises(UserError, match="row 4 has more fields than the table's 5"):
        last_bars(write(tmp_path, text))


def test_a_headline_that_starts_with_a_hashtag_is_no_comment(tmp_path):
    path = write(tmp_path, "title,time\n# from my feed\n#bitcoin rises,2024-03-01 10:00\n")
    assert [each.title for each in read_headlines(path)] == ["#bitcoin rises"]


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_trade_numbered_with_a_hash_is_read_and_one_that_is_commented_out_is_not(tmp_path, separator):
    rows = "#1,2024-03-01,BTC,buy,1\n# 2,2024-03-02,BTC,buy,2\n#later\n#3,2024-03-03,BTC,sell,3\n"
    path = write(tmp_path, f"id,time,symbol,side,size\n{rows}".replace(",", separator))
    assert [each.size for each in read_trades(path)] == [1, 3]


def test_a_header_settles_the_separator_though_another_would_show_a_date_and_a_number(tmp_path):
    path = write(tmp_path, "date,value,note\n2024-03-01,50,up;5\n2024-03-02,55,up;6\n")
    assert [value for _, value in read_sentiment(path)] == [50, 55]


def test_stray_quotes_in_headlines_swallow_no_row(tmp_path):
    rows = '2024-03-01 10:00,A 5" disk\n2024-03-01 11:00, "Up, then\ndown"\n'
    titles = [each.title for each in read_headlines(write(tmp_path, f"time,title\n{rows}"))]
    assert titles == ['A 5" disk', "Up, then down"]


def test_a_repeated_title_is_noted_and_can_be_chosen_by_number(tmp_path):
    path = write(tmp_path, "date,open,high,low,close,close\n2024-03-01,5,9,1,4,7\n2024-03-02,5,9,1,4,7\n")
    assert "several columns named 'close'" in survey_candles([path])[1][0]
    assert last_bars(path, columns=["close=6"]) == {"FILE": (5, 9, 1, 7, 0)}


def test_a_dash_for_a_volume_is_zero_with_a_note():
    (survey,), notes = survey_candles([CASES / "AAAUSD-investing-dash-volume.csv"])
    assert survey.candles.volume.tolist() == [5000, 0, 4800]
    assert survey.candles.close.tolist() == [1015, 1030, 1022]
    assert "row 3: no volume" in notes[0]


def test_a_last_row_that_was_cut_short_is_still_a_fault(tmp_path):
    path = write(tmp_path, "date,open,high,low,close,volume\n2024-03-01,5,9,1,4.5,7\n2024-03-02,5,9,1,4")
    with pytest.raises(UserError, match="row 3: the volume is empty"):
        read_candles([path])


def test_json_keyed_by_time_takes_the_zone_and_symbol_stated_beside_it():
    (candles,) = read_candles([CASES / "alpha-vantage.json"])
    assert [iso(time)[11:16] for time in candles.open_time] == ["15:00", "15:05", "15:10"]
    assert (candles.symbol, candles.close[-1]) == ("AAA", 102.2)


@pytest.mark.parametrize("orient", ["index", "columns", "split"])
def test_a_pandas_frame_in_json_takes_its_times_from_its_index(tmp_path, orient):
    times, bar = ["1709251200000", "1709254800000"], {"Open": 5, "High": 9, "Low": 1, "Close": 4}
    document = {
        "index": dict.fromkeys(times, bar),
        "columns": {title: dict.fromkeys(times, price) for title, price in bar.items()},
        "split": {"columns": [*bar], "index": times, "data": [[*bar.values()]] * 2},
    }[orient]
    (candles,) = read_candles([write(tmp_path, json.dumps(document))])
    assert candles.rows() == [(int(time), 5, 9, 1, 4, 0) for time in times]


@pytest.mark.parametrize(
    ("path", "columns", "bar"),
    [
        (COINBASE, "time,low,high,open,close,volume", (103.0, 103.5, 101.7, 102.2, 48)),
        (COINBASE, "time=1,low=2,high=3,open=4,close=5", (103.0, 103.5, 101.7, 102.2, 0)),
        (INDONESIAN, "date,close,open,high,low,volume,-", (1030, 1035, 1017, 1022, 4800)),
        (INDONESIAN, "time, close, open, high, low", (1030, 1035, 1017, 1022, 0)),
        (
            INDONESIAN,
            "time=Tanggal,close=terakhir,open=Pembukaan,high=Tertinggi,low=Terendah",
            (1030, 1035, 1017, 1022, 4800),
        ),
    ],
)
def test_a_file_of_unknown_columns_offers_the_flag_that_reads_it(path, columns, bar):
    with pytest.raises(UserError, match="--columns time,"):
        read_candles([path])
    assert last_bars(path, columns=[columns]) == {"AAAUSD": bar}


def test_daily_bars_in_another_order_are_not_mended_into_wrong_ones(tmp_path):
    path = write(tmp_path, "2024-03-01,99.5,102,100,101.5,5\n2024-03-02,101,103.8,101.5,103,5\n")
    with pytest.raises(UserError, match="--columns"):
        read_candles([path])


@pytest.mark.parametrize("columns", [[], ["time,open,high,low,close"]])
def test_a_first_row_with_a_bad_time_is_named_and_not_taken_for_a_title(tmp_path, columns):
    rows = "2024-03-02,5,9,1,4\n2024-03-03,5,9,1,4\n"
    with pytest.raises(UserError, match="row 1: the time 'n/a'"):
        last_bars(write(tmp_path, f"n/a,5,9,1,4\n{rows}"), columns=columns)
    assert last_bars(write(tmp_path, f"0,1,2,3,4\n{rows}"), columns=columns) == {"FILE": (5, 9, 1, 4, 0)}


def test_a_terminals_colours_are_taken_off_a_headline(tmp_path):
    path = write(tmp_path, "time,title\n2024-03-01 10:00,\x1b[32mFunds buy\x1b[0m\n")
    assert read_headlines(path)[0].title == "Funds buy"


def test_the_flag_reaches_the_reader():
    done = remem("data", "inspect", COINBASE, "--columns", "time,low,high,open,close,volume", "--json")
    assert json.loads(done.stdout)["last_bar"]["open"] == 103


@pytest.mark.parametrize(
    ("columns", "message"),
    [("close=Clsoe", "has no column 'Clsoe'"), ("shut=close", "FIELD=TITLE"), ("time,open", "lacks a field")],
)
def test_a_mistake_in_the_flag_is_refused(columns, message):
    with pytest.raises(UserError, match=message):
        read_candles([CASES / "DEMOUSDT-1d.csv"], ReadOptions(columns=[columns]))


def test_each_kind_of_file_takes_the_columns_meant_for_it(tmp_path):
    options = ReadOptions(columns=["time,low,high,open,close", "time,side,symbol,size"])
    assert read_candles([COINBASE], options)[0].open[-1] == 103
    path = write(tmp_path, "Tanggal,Arah,Koin,Jumlah\n2024-03-01,buy,AAA,2\n")
    assert read_trades(path, options)[0][1:] == ("AAA", "buy", 2)


@pytest.mark.parametrize("english_rows", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1251", ["Биткоин вырос до нового максимума", "ЦБ повысил ставку"]),
        ("shift_jis", ["ビットコインが最高値を更新", "日銀、利上げを決定"]),
        ("gbk", ["比特币价格创下历史新高", "央行宣布降息"]),
        ("euc_kr", ["비트코인 사상 최고가 경신", "금리 인상 결정"]),
        ("cp1252", ["Café owners accept £5", "“Buy the dip,” says fund"]),
        ("utf-8", ["Price hits €60,000"]),
        ("utf-16", ["Рынок упал", "🚀"]),
        ("utf-16-le", ["Börse: Anleger fürchten höhere Zinsen"]),
    ],
)
def test_headlines_are_read_in_their_encoding(tmp_path, encoding, titles, english_rows):
    titles = [f"Funds buy again on day {day}" for day in range(english_rows)] + titles
    text = "time;title\n" + "".join(f"2024-03-01 10:00;{title}\n" for title in titles)
    assert [each.title for each in read_headlines(write(tmp_path, text, encoding))] == titles


def test_a_guess_from_a_few_letters_among_many_rows_is_never_silent(tmp_path):
    text = (
        "time;title\n" + "2024-03-01 10:00;Funds buy again\n" * 900 + "2024-03-01 11:00;ЦБ повысил ставку\n"
    )
    read_headlines(write(tmp_path, text, "cp1251"), tell=(notes := []).extend)
    assert "give --encoding" in notes[0]


def test_a_guessed_encoding_is_told_and_can_be_overruled(tmp_path):
    path, notes = write(tmp_path, "time;title\n2024-03-01 10:00;Giełda zamknięta\n", "cp1250"), []
    read_headlines(path, tell=notes.extend)
    assert "give --encoding" in notes[0]
    assert read_headlines(path, ReadOptions(encoding="cp1250"))[0].title == "Giełda zamknięta"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_named_wide_encoding_needs_no_byte_order_mark(tmp_path, encoding):
    path = write(tmp_path, "time;title\n2024-03-01 10:00;Börse\n", f"{encoding}-le")
    assert read_headlines(path, ReadOptions(encoding=encoding))[0].title == "Börse"


def test_the_doubled_carriage_return_of_pythons_csv_on_windows_is_one_line_ending(tmp_path):
    rows = ["time,title", '2024-03-01 10:00,"Up, up, up,', 'up, up, and away"', "soon 7,Down", ""]
    assert len(read_headlines(write(tmp_path, "\r\r\n".join(rows[:3])))) == 1
    with pytest.raises(UserError, match="row 3"):
        read_headlines(write(tmp_path, "\r\r\n".join(rows)))


@pytest.mark.parametrize("last", ["4", '"4"'])
@pytest.mark.parametrize("empty", [1, 3, 40])
def test_a_cell_past_the_last_column_is_named_however_many_empty_ones_come_first(tmp_path, last, empty):
    text = f"date,open,high,low,close\n2024-03-01,5,9,1,{last},, ,,\n2024-03-02,5,9,1,4{',' * empty},7\n"
    with pytest.raises(UserError, match="row 3 has more fields"):
        last_bars(write(tmp_path, text))
