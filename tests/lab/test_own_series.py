"""The user's series in backtests, sweeps and stored runs, and what the look-ahead check says of own data."""

import polars as pl
import pytest

from remem.errors import UserError
from remem.market.series import Series
from remem.settings import load_settings
from remem.strategies import Strategy
from remem.times import DAY, iso
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation import look_ahead
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Rigour
from remem_lab.research.evaluation.workers import InThisProcess
from tests.support.bots import make_settings
from tests.support.markets import START, frame_of, random_walk

MARKET = [random_walk(300, seed, name, DAY) for seed, name in enumerate(("AUSDT", "BUSDT"))]
SIGNAL = """
from remem.strategies import Strategy

class Signal(Strategy):
    def targets(self, market, portfolio):
        values = market.series("signal")
        return {"BTCUSDT": float(len(values) > 0 and values[-1] > 0)}
"""


def write_signal(folder, frames, days=None):
    """Each date has the next day's return, so it is worth a fortune unless it is delayed."""
    bars = frames["BTCUSDT"]
    closes, times = bars["close"].to_numpy(), bars.to_series(0).to_list()
    rows = [f"{iso(time)[:10]},{b - a}\n" for time, a, b in zip(times, closes, closes[1:], strict=False)]
    (folder / "signal.csv").write_text("date,change\n" + "".join(rows[:days]))
    (folder / "signal.py").write_text(SIGNAL)


def test_a_strategy_sees_each_value_from_the_end_of_its_day_and_its_delay():
    seen = {}

    class Reader(Strategy):
        def targets(self, market, portfolio):
            seen[(market.time - START) // DAY] = market.series("x").tolist()
            market.series("y" if len(seen) == 5 else "x")

    frame = pl.DataFrame({"date": ["2024-01-03", "2024-01-01"], "x": [3, 1]})
    with pytest.raises(UserError, match=r"No series 'y' has been read, only x\. Give .* --series y=PATH"):
        api.backtest(
            frame_of(MARKET[0]), Reader, series={"x": frame}, settings={"series.x.delay": "1d"}, store=False
        )
    assert seen == {1: [], 2: [1], 3: [1], 4: [1, 3], 5: [1, 3]}


def test_a_series_path_starts_from_the_settings_file_and_a_delay_is_never_negative(tmp_path):
    (file := tmp_path / "remem.toml").write_text('[series.x]\npath = "x.csv"\ndelay = "2d"')
    table = load_settings(file).series["x"]
    assert (table.path, table.delay_ms) == (str(tmp_path / "x.csv"), 2 * DAY)
    with pytest.raises(UserError, match=r"series\.x\.delay: it must be a length"):
        load_settings(file, {"series.x.delay": "-1d"})


def test_a_stored_run_finds_its_series_again_and_notices_only_a_change_within_its_time(workspace):
    write_signal(workspace.folder, workspace.frames, days=250)
    end = iso(workspace.frames["BTCUSDT"].to_series(0)[200])
    line = f"backtest --data bars --strategy signal.py --series signal=signal.csv --to {end}"
    found = workspace.json(f"{line} --set market.watch=ETHUSDT")
    assert found["sharpe"] > 5

    write_signal(workspace.folder, workspace.frames)
    (workspace.folder / "signal.csv").rename(workspace.folder / "moved.csv")
    with pytest.raises(UserError, match=r"needs the series signal, and .*signal\.csv is not there"):
        workspace.run("runs repeat 1")
    assert workspace.json("runs repeat 1 --series signal=moved.csv")["identical"]
    (workspace.folder / "moved.csv").rename(workspace.folder / "signal.csv")
    assert workspace.json("runs repeat 1")["changes"] == []

    write_signal(workspace.folder, workspace.frames, days=100)
    (change,) = workspace.json("runs repeat 1", exit_code=1)["changes"]
    assert change.startswith("The series signal has changed: it had 200 values")


def test_a_sweep_tries_delays_and_repeats(workspace):
    write_signal(workspace.folder, workspace.frames)
    line = "sweep --data bars --strategy signal.py --series signal=signal.csv --workers 1 --folds 2"
    found = workspace.json(f"{line} --grid series.signal.delay=0,1d --set market.watch=ETHUSDT")
    at_once, delayed = (row["sharpe"] for row in found["results"])
    assert (found["symbols"], at_once > 5, delayed < 2) == (["BTCUSDT"], True, True)
    assert workspace.json("runs repeat")["identical"]


def check(folder, top="", answer="None", **options):
    (folder / "prices.csv").write_text("1\n2\n")
    (folder / "loader.py").write_text(
        f"import numpy\nX = numpy.fromfile({str(folder / 'prices.csv')!r}, 'u1')"
    )
    (path := folder / "mine.py").write_text(
        f"from remem.strategies import Strategy\nFILE = {str(folder / 'prices.csv')!r}\n{top}\n"
        f"class Mine(Strategy):\n    def targets(self, market, portfolio):\n        {answer}\n"
        "        return {'AUSDT': 0.5}\n"
    )
    settings = make_settings({"market.watch": "BUSDT"} if options else {})
    return look_ahead.check([candles[:40] for candles in MARKET], Backtest(settings, path, **options))


@pytest.mark.parametrize(
    ("top", "answer", "told"),
    [
        ("X = open(FILE).close()", "pass", "reads prices.csv (mine.py, line 3)"),
        ("import loader", "pass", "reads prices.csv (loader.py, line 2)"),
        ("import pandas", "pandas.read_csv(FILE)", "reads prices.csv (mine.py, line 6)"),
        ("import polars as pl\nX = pl.read_csv(FILE)", "pass", "reads with read_csv (mine.py, line 4)"),
        ("from polars import scan_csv as s", "s(FILE)", "reads with scan_csv (mine.py, line 3)"),
        ("", "market.time or open(FILE)", "reads with open (mine.py, line 6)"),
        ("import sqlite3\nsqlite3.connect(FILE + '.db').close()", "pass", "reads prices.csv.db"),
        ("import socket\nsocket.getaddrinfo('127.0.0.1', 80)", "pass", "uses the network"),
        ("import os\nos.system('exit')", "pass", "starts a process"),
    ],
)
def test_a_strategy_that_fetches_data_by_itself_is_not_certified(tmp_path, top, answer, told):
    outcome, note = check(tmp_path, top, answer)
    assert outcome == "incomplete"
    assert f"the strategy {told}" in note


def test_one_that_imports_libraries_writes_a_log_and_names_the_first_coin_passes(tmp_path):
    top = "import pandas, polars, wave\nif __name__ == '__main__':\n    polars.read_csv(FILE)"
    answer = "import netrc; open(FILE, 'a').close(); market.bars('AUSDT').to_pandas().tz_convert('Asia/Baku')"
    assert check(tmp_path, top, answer).outcome == "passed"


@pytest.mark.parametrize("values", ["market.series('x')", "market.bars('BUSDT').close"])
def test_the_future_of_series_and_watched_symbols_is_altered_too(tmp_path, values):
    series = {"x": Series(MARKET[1].known_at, MARKET[1].close)}
    answer = "return {{'AUSDT': float({}[-1] % 1)}}".format
    assert check(tmp_path, answer=answer(values), series=series).outcome == "passed"
    assert check(tmp_path, answer=answer(f"{values}.base"), series=series).outcome == "failed"


def test_a_strategy_that_reads_tomorrows_prices_from_its_own_file_is_shown_no_edge(tmp_path):
    frame_of(MARKET[0]).write_csv(tmp_path / "future.csv")
    (path := tmp_path / "seer.py").write_text(
        "import polars as pl\nfrom remem.strategies import Strategy\n"
        f"BARS = pl.read_csv({str(tmp_path / 'future.csv')!r})\n"
        "RISES = set(BARS.filter(pl.col('close') > pl.col('open'))['open_time'])\n"
        "class Seer(Strategy):\n    def targets(self, market, portfolio):\n"
        "        return {'AUSDT': float(market.time in RISES)}\n"
    )
    found = evaluate(MARKET[:1], Backtest(make_settings(), path), InThisProcess(), Rigour(folds=1)).summary
    assert (found["look_ahead"], found["strategies"]["seer"]["sharpe"] > 8) == ("incomplete", True)
    assert found["verdict"].startswith("Look-ahead could not be checked: the strategy reads with read_csv")
    assert "--series" in found["verdict"]
    assert (
        "No edge shown: seer beat a constant holding, as it would if it knew the future" in found["verdict"]
    )
