"""What a newcomer types first: the version, a new strategy, and candles with no network."""

import json
import re
import tomllib

import pytest

from remem.errors import UserError
from remem.files import ReadOptions, read_candles
from remem.files.made_up import SAMPLE_VENUE
from remem.settings import load_settings
from remem.times import DAY, HOUR, MINUTE
from remem_feed.destinations import CandleFolder
from remem_simulator.synthetic import synthetic_market
from tests.support.bots import ROOT
from tests.support.markets import write_market


def test_the_version_is_the_projects(workspace):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert workspace.run("--version").stdout == f"remem {version}\n"


def test_the_steps_that_a_new_strategy_prints_work_as_they_are(workspace):
    said = workspace.run("new strategy my_trend").stdout
    sample, backtest = re.findall(r"^  remem (.+)", said, re.M)

    assert "These prices are made up" in workspace.run(sample).stdout
    market = read_candles([workspace.folder / "sample"], ReadOptions())
    assert {each.symbol: (each.interval, len(each)) for each in market} == dict.fromkeys(
        ["BNBUSDT", "BTCUSDT", "ETHUSDT", "SOLUSDT"], (HOUR, 731 * 24)
    )
    assert re.search(r"Fills +[1-9]\d\d ", workspace.run(f"{backtest} --report r.html").stdout)
    assert "are made up" in (workspace.folder / "r.html").read_text()

    (workspace.folder / "remem.toml").write_text(said.partition("remem.toml:")[2])
    assert load_settings().portfolios["my_trend"].strategy == str(workspace.folder / "my_trend.py")


@pytest.mark.parametrize(("interval", "days"), [(MINUTE, 3), (DAY, 90), (3 * DAY, 300)])
def test_a_new_strategy_trades_on_bars_of_any_length(workspace, interval, days):
    workspace.run("new strategy mine.py")
    market = synthetic_market(1, days, ["BTCUSDT", "ETHUSDT"], interval=interval, start=19_722 * DAY)
    data = write_market(workspace.folder / "other", market)
    assert re.search(r"Fills +[1-9]", workspace.run(f"backtest --data {data} --strategy mine.py").stdout)


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("momentum", "exists already"),
        *((name, "cannot name a strategy") for name in ("../up", "9lives", "My-Trend", "a" * 33, ".py")),
        *((name, "is a built-in") for name in ("sma", "main")),
        *((name, "already uses the name") for name in ("random", "strategy", "none")),
    ],
)
def test_a_name_that_is_taken_or_unfit_writes_nothing(workspace, name, why):
    before = {path: path.read_bytes() for path in workspace.folder.glob("*.py")}
    with pytest.raises(UserError, match=why):
        workspace.run(f"new strategy {name}")
    assert {path: path.read_bytes() for path in workspace.folder.glob("*.py")} == before


def test_every_kind_of_result_says_first_and_once_that_its_candles_are_made_up(workspace):
    folder = CandleFolder(workspace.folder / "outer" / "sample", DAY)
    folder.claim_venue(SAMPLE_VENUE)
    write_market(folder.folder, synthetic_market(1, 200, ["BTCUSDT"], interval=DAY, start=19_722 * DAY))
    (file,) = folder.folder.glob("BTC*")
    for command in (
        f"backtest --data {file} --strategy trend",
        "compare --data outer --portfolio trend --portfolio hold",
        "sweep --data outer/sample --strategy constant --grid exposure=0.2,0.4 --folds 2 --workers 1",
        "evaluate --data outer/sample --strategy trend --folds 2 --workers 1",
    ):
        warnings = json.loads(workspace.run(f"{command} --json").stdout)["warnings"]
        assert [each for each in warnings if "made up" in each] == warnings[:1], command
        assert warnings[0].startswith("Prices from `remem data sample`"), command
    assert "made up" not in workspace.run("backtest --data bars --strategy hold --json").stdout


def test_made_up_candles_are_never_mixed_with_others(workspace):
    CandleFolder(workspace.folder / "real", HOUR).claim_venue("binance")
    before = sorted(workspace.folder.rglob("*"))
    for out, why in {"real": "from binance", "real/sub": "is inside", "bars": "holds other files"}.items():
        with pytest.raises(UserError, match=why):
            workspace.run(f"data sample --out {out}")
    assert sorted(workspace.folder.rglob("*")) == before

    workspace.run("data sample --out sample")
    with pytest.raises(UserError, match="holds candles from `remem data sample`, not binance"):
        CandleFolder(workspace.folder / "sample", HOUR).claim_venue("binance")
