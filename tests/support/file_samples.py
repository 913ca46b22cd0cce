"""Small files of every format and kind, and one call that gives any bytes to any reader."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from remem.contracts.memory import Note
from remem.errors import UserError
from remem.files import (
    ReadOptions,
    match_trades,
    read_headlines,
    read_sentiment,
    read_text,
    read_trades,
    survey_candles,
)
from remem.files.summary import json_summary
from remem.market.timescale import Timescale
from remem.memory.seeding import trade_notes
from remem.memory.transfer import note_line, read_lines
from remem.settings import load_settings
from remem.settings.listing import as_toml
from remem.times import MINUTE

CASES = Path(__file__).parents[1] / "fixtures/cases"
OPTIONS = (
    ReadOptions(),
    ReadOptions(skip_bad_rows=True, day_first=True, decimal=","),
    ReadOptions(skip_bad_rows=True, timezone="America/New_York", interval="1h", symbol="AAAUSD"),
    ReadOptions(columns=["time,low,high,open,close,volume", "time,symbol,side,size", "title=2", "value=2"]),
)
_EVERY_FIELD = (
    "date,time,symbol,open,high,low,close,volume,title,value,side,size\n"
    "2024-03-13,10:00,BTC/USDT,5.5,9,1,4,70,Bitcoin rises,40,buy,2.5\n"
    "2024-03-13,11:00,BTC/USDT,4,6,3.25,5,80,Funds sell,41,sell,1\n"
)


def _candles(path, options):
    surveys, notes = survey_candles([path], options)
    for candles in (survey.candles for survey in surveys):
        assert (np.diff(candles.open_time) > 0).all()
        assert (candles.low > 0).all()
        assert (candles.high >= np.maximum(candles.open, candles.close)).all()
        assert np.isfinite([candles.high, candles.volume]).all()
    json_summary(surveys, notes)


def _trades(path, options):
    trade_notes(match_trades(read_trades(path, options, list), ["BTCUSDT", "DEMOUSDT"], path.name)[0])


READERS = {
    "candles": _candles,
    "headlines": lambda path, options: read_headlines(path, options, list),
    "sentiment": lambda path, options: read_sentiment(path, options, list),
    "trades": _trades,
    "memories": lambda path, _: read_lines(read_text(path).strip().split("\n"), Timescale(MINUTE)),
    "settings": lambda path, _: as_toml(load_settings(path)),
}


def is_read(reader, content, options, folder):
    """False if it is refused with a message. Anything else that goes wrong is raised."""
    (path := folder / "sample.dat").write_bytes(content)
    try:
        READERS[reader](path, options)
    except UserError as refusal:
        assert str(refusal)
        return False
    return True


def samples():
    """Pairs of a reader and a file for it."""
    found = [(reader, table) for reader in list(READERS)[:4] for table in _tables()]
    for path in sorted(CASES.glob("*.*")):
        reader = "settings" if path.suffix == ".toml" else "trades" if "trades" in path.name else "candles"
        found.append((reader, path.read_bytes()[:600]))
    portfolio = (
        '[portfolios.a]\nstrategy = "a.py"\nparams = { n = [1] }\nrisk = { stop_loss = 0 }\n[llms.b]\n'
    )
    return [
        *found,
        ("settings", portfolio.encode()),
        ("memories", note_line(Note(kind="note", layer="long", text="Hold", known_at=0)).encode()),
    ]


def _tables():
    text = _EVERY_FIELD.encode()
    frame = pl.read_csv(text, try_parse_dates=True)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr(zipfile.ZipInfo("a.csv"), text)
    yield from (
        text,
        gzip.compress(text, mtime=0),
        bz2.compress(text),
        lzma.compress(text),
        archive.getvalue(),
    )
    yield (
        _EVERY_FIELD.replace(",", ";").replace(".", ",").replace("2024-03-13", "13.03.2024").encode("utf-16")
    )
    yield _EVERY_FIELD.replace("2024-03-13", '"Mar 13, 2024"').replace(":00", ":00 AM EST").encode()
    for kind in ("json", "ndjson", "parquet", "ipc", "excel"):
        getattr(frame, f"write_{kind}")(content := io.BytesIO())
        yield content.getvalue()
