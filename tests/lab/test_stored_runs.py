"""Every backtest is kept, and can be shown, compared and repeated."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from remem.errors import UserError
from remem.settings import Settings
from remem.settings.trading import RiskSettings
from remem_cli.output.backtests import run_for_free
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_lab.inputs.sources import Sources
from remem_lab.research.runs import digests
from remem_lab.research.runs.differences import in_figures
from remem_lab.research.runs.store import RunStore
from tests.support.markets import scenario, write_market
from tests.support.servers import any_route, served
from tests.support.sweeps import MOMENTUM_FILE, daily_market, write_frames

pytestmark = pytest.mark.slow

MINE = "backtest --data bars --strategy momentum.py"


def test_a_backtest_is_stored_with_what_went_in_and_what_came_out(workspace):
    printed = workspace.json(f"{MINE} --set days=30 --fee-bps 5 --from 2015-03-01 --fills fills.csv")
    stored = workspace.json("runs show 1")
    specified = stored["specification"]
    assert stored["summary"] == printed
    assert specified["params"] == {"every": None, "days": 30, "weight": 0.4}
    assert specified["asked"]["settings"] == {"broker": {"fee_bps": "5"}}
    assert specified["settings"]["risk"]["stop_loss"] == 0
    assert specified["settings"]["broker"]["fee_bps"] == "5"
    assert specified["strategy"]["digest"] == digests.digest([MOMENTUM_FILE.encode()])
    assert specified["data"]["ETHUSDT"]["bars"] == 300
    assert (workspace.runs / "1" / "fills.csv").read_bytes() == (workspace.folder / "fills.csv").read_bytes()
    assert f"made {printed['net_return']:+.2%}" in workspace.run("runs show last --report run.html").stdout
    assert "Every setting in effect" in (workspace.folder / "run.html").read_text()


def test_the_command_and_python_share_one_list(workspace):
    workspace.run(f"{MINE} --set days=30")
    workspace.run(f"{MINE} --no-store")
    api.backtest(workspace.frames, "hold", store=False)
    result = api.backtest(workspace.frames, "hold")
    listed = workspace.json("runs list")
    assert result.run_id == 2
    assert [(row["id"], row["strategy"], row["set"]) for row in listed] == [
        (2, "hold", ""),
        (1, "momentum", "days=30"),
    ]
    times = [{key: datetime.fromisoformat(row[key]) for key in ("created", "from", "to")} for row in listed]
    assert api.runs().to_dicts() == [row | own for row, own in zip(listed, times, strict=True)]
    assert [row["id"] for row in workspace.json("runs list --strategy momentum.py")] == [1]
    assert api.load_run(1).specification["data"] == api.load_run(2).specification["data"]


def test_a_stored_curve_keeps_its_extremes_and_its_costs(workspace):
    result = api.backtest(daily_market(0, days=5_000), "sma")
    whole, thinned = result.curve, api.load_run().curves.own
    assert len(thinned.times) < len(whole.times) / 5
    for figure in ("net_return", "costs", "max_drawdown", "sharpe"):
        assert thinned.figures()[figure] == pytest.approx(whole.figures()[figure])


def test_no_secret_is_stored(workspace, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-hush-1")
    (workspace.folder / "keyed.py").write_text(
        MOMENTUM_FILE.replace("weight: float", 'api_key: str = ""\n    weight: float')
    )
    (workspace.folder / "remem.toml").write_text(
        '[notify]\nwebhook_url = "http://127.0.0.1:1/hush-2"\n'
        '[llms.own]\nprovider = "openai"\nmodel = "m"\napi_key = "hush-3"\n'
        'base_url = "http://127.0.0.1:1/v1"\n'
    )
    workspace.run("backtest --data bars --strategy keyed.py --set api_key=hush-4")
    assert [path.name for path in workspace.runs.glob("1/*") if b"hush" in path.read_bytes()] == []
    assert workspace.json("runs repeat")["identical"]


def test_a_run_repeats_though_its_model_is_now_written_under_another_name(workspace):
    workspace.run("backtest --data bars --strategy hybrid")
    record = json.loads((path := workspace.runs / "1" / "run.json").read_text())
    record["summary"]["model"]["name"] = "0" * 12
    path.write_text(json.dumps(record))
    assert api.repeat(1).differences == {}
    record["summary"]["model"]["epochs"] += 1
    path.write_text(json.dumps(record))
    assert list(api.repeat(1).differences) == ["model.epochs"]


def test_writers_at_once_each_get_a_number_of_their_own(workspace):
    result, store = api.backtest(workspace.frames, "hold"), RunStore(workspace.runs)
    specified = store.get(1).specification

    def add(writer):
        return store.add("backtest", specified, {"writer": writer}, [], result.curves, {})

    with ThreadPoolExecutor(8) as threads:
        numbers = list(threads.map(add, range(40)))
    assert [store.get(number).summary["writer"] for number in numbers] == list(range(40))
    assert sorted(int(path.name) for path in workspace.runs.iterdir()) == list(range(1, 42))


def test_a_home_that_cannot_be_written_costs_only_a_warning(workspace):
    expected = workspace.json(f"{MINE} --no-store")
    (workspace.folder / "home").write_text("a file, and no folder")
    printed = workspace.json(MINE)
    assert "was not stored" in printed["warnings"].pop()
    assert printed == expected
    found = api.sweep(workspace.frames, "sma", {"fast": [5, 10]})
    assert found.run_id is None
    assert "was not stored" in found.warnings[-1]


def test_a_damaged_run_is_named_and_hides_no_other(workspace):
    for _ in range(3):
        api.backtest(workspace.frames, "hold")
    (workspace.runs / "2" / "run.json").write_text('{"format": 1, "ki')
    (workspace.runs / "3" / "curves.npz").write_text("PK")
    listed = workspace.run("runs list --json")
    assert [row["id"] for row in json.loads(listed.stdout)] == [3, 1]
    assert "Run 2 is damaged" in listed.stderr
    for run, message in (("2", "is damaged"), ("3", "is damaged"), ("9", "no run '9'"), ("../1", "no run")):
        with pytest.raises(UserError, match=message):
            workspace.run(f"runs show {run}")


def test_comparing_runs_names_what_differs(workspace):
    first, second = workspace.json(MINE), workspace.json(f"{MINE} --set days=5 --set broker.fee_bps=50")
    found = workspace.json("runs compare 1 last --report both.html")
    assert found["differences"] == {
        "days": {"#1 momentum": 20, "#2 momentum": 5},
        "broker.fee_bps": {"#1 momentum": "10", "#2 momentum": "50"},
    }
    assert found["runs"]["#2 momentum"]["against_first"]["lead"] == pytest.approx(
        second["sharpe"] - first["sharpe"]
    )
    assert found["runs"]["#1 momentum"]["lead"] == pytest.approx(
        first["sharpe"] - first["constant"]["sharpe"]
    )
    workspace.run(f"{MINE} --from 2015-06-01")
    apart = api.compare_runs(1, 3)
    assert "different periods" in apart.warnings[0]
    assert apart.summary["runs"]["#3 momentum"]["against_first"] is None


def test_a_run_repeats_whatever_the_folder_the_settings_and_later_downloads(workspace, monkeypatch):
    (workspace.folder / "remem.toml").write_text(
        '[portfolios.mine]\nstrategy = "sma"\nparams = { fast = 3, slow = 9 }\nrisk = { stop_loss = 0.03 }'
    )
    assert any(
        "stop-loss" in each for each in workspace.json("backtest --data bars --portfolio mine")["warnings"]
    )
    write_frames(workspace.data, {"SOLUSDT": workspace.frames["BTCUSDT"]})
    longer = daily_market(3, days=320)["BTCUSDT"]
    write_frames(workspace.data, {"BTCUSDT": pl.concat([workspace.frames["BTCUSDT"], longer[300:]])})
    monkeypatch.chdir(workspace.runs)
    monkeypatch.setenv("REMEM_BROKER__FEE_BPS", "90")
    found = workspace.json("runs repeat 1")
    assert found["differences"] == {}
    assert found["changes"] == []
    assert found["stored_as"] is None


def test_a_repeat_says_which_bars_changed_and_what_came_of_it(workspace):
    before = workspace.json(MINE)
    write_frames(workspace.data, daily_market(4, days=300))
    (workspace.data / "ETHUSDT.csv").unlink()
    found = workspace.json("runs repeat", exit_code=1)
    assert "BTCUSDT has other values" in found["changes"][0]
    assert found["changes"][1:] == ["ETHUSDT is missing from the bars."]
    assert found["differences"]["net_return"] == [before["net_return"], api.load_run(2).summary["net_return"]]
    shutil.rmtree(workspace.data)
    with pytest.raises(UserError, match="Name its bars with --data"):
        workspace.run("runs repeat 1")
    write_frames(workspace.folder / "moved", workspace.frames)
    assert "repeats exactly" in workspace.run("runs repeat 1 --data moved").stdout


def test_an_edited_strategy_is_named_and_its_stored_copy_runs(workspace):
    workspace.run(MINE)
    (workspace.folder / "momentum.py").write_text(MOMENTUM_FILE.replace("c[-1] >", "c[-1] <"))
    stored, edited = api.repeat(1), api.repeat(1, strategy="momentum.py")
    assert stored.identical
    assert "has been edited since" in stored.changes[0]
    assert not edited.identical
    assert "strategy's code has changed" in edited.changes[0]


def test_a_ratio_that_was_stored_as_zero_and_is_now_null_is_no_difference():
    then = {"sortino": 0.0, "calmar": 1.5, "fills": 0}
    assert in_figures(then, {"sortino": None, "calmar": None}) == {"calmar": [1.5, None], "fills": [0, None]}


def test_an_edited_module_beside_the_strategy_is_named(workspace):
    (workspace.folder / "sizes_beside.py").write_text("WEIGHT = 0.4")
    (workspace.folder / "momentum.py").write_text(
        "from sizes_beside import WEIGHT" + MOMENTUM_FILE.replace("self.weight", "WEIGHT")
    )
    workspace.run(MINE)
    (workspace.folder / "sizes_beside.py").write_text("WEIGHT = 0.125")
    assert api.repeat().changes == ["The module sizes_beside, beside the strategy, has been edited since."]


def test_a_run_of_another_release_keeps_the_defaults_it_had(workspace):
    workspace.run(f"{MINE} --fee-bps 7")
    record = json.loads((file := workspace.runs / "1" / "run.json").read_text())
    record["specification"]["asked"]["settings"] = {}
    record["specification"]["product"] = {"version": "0.0.9", "code": "0123456789ab"}
    file.write_text(json.dumps(record))
    found = api.repeat()
    assert found.identical
    assert "own code has changed: it was 0.0.9" in found.changes[0]


def test_frames_and_functions_must_be_given_again(workspace):
    random = np.random.default_rng(0)

    def steady(bars):
        return 0.3

    def fickle(bars):
        return random.random()

    api.backtest(workspace.frames, steady)
    with pytest.raises(UserError, match="as frames"):
        api.repeat(1)
    with pytest.raises(UserError, match=r"repeat\(1, strategy=steady\)"):
        api.repeat(1, data=workspace.frames)
    assert api.repeat(1, data=workspace.frames, strategy=steady).identical
    api.backtest(workspace.frames, fickle)
    assert "random numbers" in api.repeat(data=workspace.frames, strategy=fickle).verdict


def test_a_run_keeps_its_model_when_the_file_is_gone(workspace, checkpoint):
    model = shutil.copy(checkpoint, workspace.folder / "model.safetensors")
    data = write_market(workspace.folder / "minutes", scenario(hours=6, history_days=2).market)
    result = api.backtest(data, model=model, settings={"embedding.provider": "hashing"})
    model.unlink()
    found = api.repeat()
    assert found.identical
    assert found.result.summary["model"]["name"] == result.policy.name
    assert result.summary["fills"] > 0


def test_a_repeat_whose_recorded_replies_are_gone_asks_no_model(workspace):
    sources, requests = Sources([workspace.data], replies=workspace.folder / "gone.sqlite3"), []
    with served(any_route(requests.append)) as url:
        local = {"llm.provider": "openai", "llm.base_url": url, "llm.model": "unheard"}
        plan = Backtest(Settings(), "debate", llm="default").changed(local)
        with pytest.raises(UserError, match="lacks a reply that this run needs, and a repeat asks no model"):
            run_for_free(plan, sources.read_market(), sources)
    assert requests == []


def test_a_first_format_sweep_over_the_target_volatility_repeats_with_each_configurations_limits(workspace):
    frames, home = workspace.frames, workspace.folder / "home"
    api.sweep(frames, "slow_trend", {"risk.target_volatility": [0.1, 1.5]}, folds=2, home=home)
    record = json.loads((path := workspace.runs / "1/run.json").read_text())
    record["specification"]["settings"]["risk"] = RiskSettings(target_volatility=0.1).model_dump()
    path.write_text(json.dumps(record | {"format": 1}))
    plans = api.repeat(1, data=frames, home=home).result._grid.plans
    assert [plan.rules.risk.max_symbol_exposure for plan in plans] == [0.1, 1]
    assert [plan.rules.risk.max_drawdown for plan in plans] == [0.069, 0.657]
