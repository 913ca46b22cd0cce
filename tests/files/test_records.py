"""Trades, headlines and exported memories."""

import json
from pathlib import Path

import pytest

from remem.contracts.memory import Note
from remem.errors import UserError
from remem.files import ReadOptions, TradeRecord, match_trades, read_candles, read_headlines, read_trades
from remem.market.timescale import Timescale
from remem.memory.transfer import note_line, read_lines
from remem.times import MINUTE, iso
from remem_lab.inputs.notes import read_notes

CASES = Path(__file__).parents[1] / "fixtures/cases"


def write(folder, text, encoding="utf-8"):
    (path := folder / "records.csv").write_text(text, encoding=encoding)
    return path


@pytest.mark.parametrize("export", ["binance-units", "kraken", "coinbase", "coin-only"])
def test_an_exchanges_export_gives_its_buy_and_its_sale(export):
    trades, warnings = match_trades(read_trades(CASES / f"trades-{export}.csv"), ["DEMOUSDT"], export)
    assert [(iso(trade.time)[:10], *trade[1:]) for trade in trades] == [
        ("2023-03-06", "DEMOUSDT", "buy", 2.5),
        ("2023-03-20", "DEMOUSDT", "sell", 1.2),
    ]
    assert warnings == []


def test_a_coin_that_starts_with_a_digit_is_no_part_of_the_size(tmp_path):
    path = write(tmp_path, 'date,pair,side,executed\n2023-03-06,1INCHUSDT,BUY,"1,002.501INCH"\n')
    assert read_trades(path)[0].size == 1002.5


def test_a_statements_transfers_are_skipped_with_a_note(tmp_path):
    rows = "2023-03-06,Receive,BTC,9\n2023-03-07,Advanced Trade Sell,BTC,-2\n"
    notes = []
    trades = read_trades(
        write(tmp_path, "Timestamp,Transaction Type,Asset,Quantity\n" + rows), tell=notes.extend
    )
    assert [(trade.side, trade.size) for trade in trades] == [("sell", 2)]
    assert "row 2: neither a buy nor a sale" in notes[0]


@pytest.mark.parametrize(
    ("written", "matches"),
    [("BTC", 1), ("BTCUSD", 1), ("XXBTZUSD", 1), ("XBT", 1), ("WBTC", 0), ("ETHBTC", 0), ("BT", 0)],
)
def test_a_trade_matches_the_symbol_of_its_coin(written, matches):
    trades, warnings = match_trades([TradeRecord(0, written, "buy", 1)], ["BTCUSDT", "ETHUSDT"], "mine.csv")
    assert [trade.symbol for trade in trades] == ["BTCUSDT"] * matches
    assert len(warnings) == 1 - matches


def test_a_backtest_gets_the_matching_trades_and_a_count_of_the_rest(tmp_path):
    path = write(tmp_path, (CASES / "trades-coin-only.csv").read_text() + "2023-03-21,ELSE,buy,1\n")
    market, warnings = read_candles([CASES / "DEMOUSDT-1d.csv"]), []
    notes = read_notes(market, ReadOptions(), trades=[path], tell=warnings.extend)
    assert notes[0].text == "A trader on record bought 2.5 units."
    assert notes[0].symbols == ["DEMOUSDT"]
    assert "left out 1 of 3 trades, in ELSE" in warnings[0]


@pytest.mark.parametrize(("field", "length"), [("text", 200_001), ("text", 20_000_000), ("source", 100_000)])
def test_an_imported_memory_past_the_limit_is_refused(field, length):
    line = json.loads(note_line(Note(kind="note", layer="long", text="é" * 200_000, known_at=0)))
    assert len(read_lines([json.dumps(line)], Timescale(MINUTE))) == 1
    line["memory"][field] = "x" * length
    with pytest.raises(UserError, match=r"Line 1 .*,000 characters.*Nothing was imported"):
        read_lines([json.dumps(line)], Timescale(MINUTE))


@pytest.mark.parametrize(
    ("written", "known"),
    [
        (["2024-03-01", "2024-03-05 10:00"], ["03-02T00", "03-05T10"]),
        (["2024-03-01 00:00:00", "2024-03-05 00:00:00"], ["03-02T00", "03-06T00"]),
        (["2024-03-01 00:00:00", "2024-03-05 10:00:00"], ["03-01T00", "03-05T10"]),
    ],
    ids=["among timed rows", "as a workbook keeps dates", "a true midnight"],
)
def test_a_headline_with_a_date_alone_is_not_known_before_its_day_ends(tmp_path, written, known):
    path = write(tmp_path, "time,title\n" + "".join(f"{time},Funds buy\n" for time in written))
    assert [iso(each.time)[5:13] for each in read_headlines(path)] == known
