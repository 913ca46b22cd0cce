"""A series whose file changes while the bot runs."""

import os

import pytest

from remem.errors import UserError
from remem.home import Home
from remem.market.timescale import Timescale
from remem.settings.series import SeriesSettings
from remem.strategies.recent import RecentMarket
from remem.times import DAY, MINUTE, iso
from remem_cli.home.belongings import gather
from remem_executor.series_watch import SeriesWatch
from remem_simulator import prepare
from tests.support.feeds import portfolios, replayed
from tests.support.markets import START, random_walk, simulator_of

TWO_ROWS = "date,x\n2024-01-01,1\n2024-01-02,2\n"


@pytest.fixture
def after(tmp_path):
    """Writes the file, some time ago, and gives the values that a strategy's process has, and the status."""
    path, sent = tmp_path / "x.csv", {}
    data, in_the_child = (RecentMarket(Timescale(MINUTE), 10) for _ in range(2))
    watch = SeriesWatch({"x": SeriesSettings(path=str(path))}, data)

    async def written(text, is_just_now=False):
        path.unlink(missing_ok=True)
        if text is not None:
            path.write_text(text)
            os.utime(path, None if is_just_now else (len(text), len(text)))
        await watch.refresh()
        in_the_child.take(data.update_for(sent))
        assert data.update_for(sent).series == {}
        return in_the_child.series["x"].values.tolist(), " ".join(watch.troubles)

    return written


async def test_a_half_written_line_waits_for_its_end(after):
    assert await after(TWO_ROWS) == ([1, 2], "")
    assert await after(TWO_ROWS + "2024-01-", is_just_now=True) == ([1, 2], "")
    waits = "Series x: its last line is left out until it has a line end."
    assert await after(TWO_ROWS + "2024-01-03,3") == ([1, 2], waits)
    assert await after(TWO_ROWS + "2024-01-03,34\n") == ([1, 2, 34], "")


async def test_a_file_that_never_ends_its_last_line_is_read_whole_once_it_is_still(after):
    assert await after(TWO_ROWS.strip(), is_just_now=True) == ([1, 2], "")
    assert await after(TWO_ROWS + "2024-01-03,3", is_just_now=True) == ([1, 2], "")
    assert await after(TWO_ROWS + "2024-01-03,34") == ([1, 2, 34], "")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (None, "No such file"),
        ("", "is empty"),
        ("date,x\n2024-01-01,1\n", "has lost its last rows"),
        (TWO_ROWS + "2024-01-03,oops\n", "row 4: the value 'oops'"),
    ],
)
async def test_a_file_that_turns_bad_is_named_and_costs_no_earlier_value(after, text, told):
    await after(TWO_ROWS)
    values, status = await after(text)
    assert (values, told in status, status.endswith("2 earlier values stay in use.")) == ([1, 2], True, True)
    assert await after(TWO_ROWS + "2024-01-03,3\n") == ([1, 2, 3], "")


@pytest.mark.slow
async def test_a_running_strategy_gets_the_rows_that_are_added_and_no_later_one(tmp_path):
    file, live_from = tmp_path / "x.csv", START + DAY
    (strategy := tmp_path / "mine.py").write_text(
        "from remem.strategies import Strategy\nfrom remem.times import iso\n"
        "class Mine(Strategy):\n    def targets(self, market, portfolio):\n"
        "        values = market.series('x').tolist()\n"
        f"        print(values, file=open({str(tmp_path / 'seen')!r}, 'a'), flush=True)\n"
        f"        with open({str(file)!r}, 'a') as file:\n"
        "            print(f'{iso(market.time + 120_000)},{len(values)}', file=file)\n"
    )
    simulator = simulator_of(prepare([random_walk(1444)], live_from=live_from))
    values = portfolios(main=str(strategy)) | {"series.x.path": str(file)}
    with pytest.raises(UserError, match=r"Series x: Cannot read .*x\.csv"):
        async with replayed(simulator, tmp_path / "home", ["BTCUSDT"], values):
            pass
    file.write_text(f"time,x\n{iso(live_from - MINUTE)},7\n")
    async with replayed(simulator, tmp_path / "home", ["BTCUSDT"], values):
        assert (tmp_path / "seen").read_text().split("\n")[:4] == [
            str([7.0, *[1.0] * n]) for n in (0, 0, 1, 2)
        ]


def test_a_backup_holds_the_files_of_series_and_settings_that_lead_to_them(tmp_path):
    (tmp_path / "far/parts").mkdir(parents=True)
    for name in ("far/x.csv", "far/parts/2024.csv"):
        (tmp_path / name).write_text(TWO_ROWS)
    (home := Home(tmp_path / "home")).root.mkdir()
    (home.root / "remem.toml").write_text(
        '[series.x]\npath = "../far/x.csv"\n[series.y]\npath = "../far/parts"'
    )
    files = gather(home, None, None).files
    assert files.keys() == {"remem.toml", "restored/x.csv", "restored/parts/2024.csv"}
    assert b'path = "restored/x.csv"\n\n[series.y]\npath = "restored/parts"' in files["remem.toml"]
