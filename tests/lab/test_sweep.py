"""Sweeps choose on the past, are judged on what follows, and count their tries."""

import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from remem.errors import UserError
from remem.settings import Settings
from remem.times import iso
from remem_cli.options.strategy_options import grid_values
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_lab.reports import sweeps
from remem_lab.research.runs.specification import fingerprints
from tests.support.agents import random_agent
from tests.support.markets import frame_of, scenario
from tests.support.sweeps import ECHO_DAYS, MOMENTUM_FILE, Momentum, daily_market

pytestmark = pytest.mark.slow

MINE = "sweep --data bars --strategy momentum.py --grid days=5,20,40 --grid risk.stop_loss=0,0.02"
SMALL = {"days": [3, 10, 20, 80], "skip": [0, 30]}


def test_a_planted_edge_is_claimed_and_its_region_found(workspace):
    found = api.sweep(daily_market(1, days=1_500, echo=0.25), Momentum, SMALL)
    assert found.summary["edge"]
    assert found.best == {"days": ECHO_DAYS, "skip": 0}
    assert found.results.sort("sharpe_in_folds")[-1, "days"] == ECHO_DAYS
    assert found.summary["lead_interval"][0] > 0


def test_the_best_on_noise_leads_with_hindsight_and_is_no_edge(workspace):
    found = [api.sweep(daily_market(seed, 500), Momentum, SMALL, folds=2).summary for seed in range(6)]
    assert np.mean([each["best"]["sharpe"] - each["best"]["constant"]["sharpe"] for each in found]) > 0.4
    assert [each["verdict"][:7] for each in found] == ["No edge"] * 6


def test_each_fold_is_the_backtest_of_what_was_best_before_it(workspace):
    found = workspace.json(f"{MINE} --workers 1 --folds 3")
    first, *_ = found["folds"]
    assert first["values"] == max(found["results"], key=lambda row: row["sharpe_before_folds"])["values"]
    for fold in found["folds"]:
        sets = " ".join(f"--set {key}={value}" for key, value in fold["values"].items())
        alone = f"backtest --data bars --strategy momentum.py {sets} --no-store --to"
        assert (
            workspace.json(f"{alone} {fold['to']} --from {fold['from']}")["net_return"] == fold["net_return"]
        )
        if fold is first:
            assert workspace.json(f"{alone} {fold['from']}")["sharpe"] == fold["sharpe_before"]
    assert found["net_return"] + 1 == pytest.approx(
        np.prod([1 + each["net_return"] for each in found["folds"]])
    )
    assert found["constant"]["mean_exposure"] == pytest.approx(found["mean_exposure"], rel=0.01)


@pytest.mark.parametrize("fold", [0, 2])
def test_other_bars_in_a_fold_change_no_choice_up_to_it(workspace, fold):
    frame = daily_market(5, days=600)["BTCUSDT"]
    first, day = api.sweep({"BTCUSDT": frame}, Momentum, SMALL).summary, 240 + 90 * fold
    other = pl.concat([frame[:day], daily_market(6, days=600, echo=0.5)["BTCUSDT"][day:]])
    second = api.sweep({"BTCUSDT": other}, Momentum, SMALL).summary
    choices = [[(f["values"], f["sharpe_before"]) for f in each["folds"]] for each in (first, second)]
    assert choices[0][: fold + 1] == choices[1][: fold + 1]
    assert choices[0][fold + 1] != choices[1][fold + 1]


def test_all_that_was_tried_on_the_same_bars_deflates_the_sharpe_ratio(workspace):
    bars, narrow = daily_market(2, days=600, echo=0.1), {"days": [10, 20]}
    first = api.sweep(bars, Momentum, narrow).summary
    assert api.sweep(bars, Momentum, narrow).summary == first
    api.sweep(bars, Momentum, {"days": [20, 30, 40]})
    api.backtest(bars, "sma")
    api.backtest(daily_market(9, days=100, symbols=("OTHERUSDT",)), "hold")
    later = api.sweep(bars, Momentum, narrow, trials=10).summary
    assert [first["configurations"], later["configurations"]] == [2, 2 + 2 + 1 + 10]
    assert later["deflated_sharpe"] < first["deflated_sharpe"] - 0.05
    assert api.repeat(1, data=bars, strategy=Momentum).identical


def test_processes_and_a_cluster_give_what_one_process_gives(workspace):
    from distributed import LocalCluster

    alone = workspace.json(f"{MINE} --workers 1")
    assert workspace.json(f"{MINE} --workers 2") == alone
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        assert workspace.json(f"{MINE} --dask {cluster.scheduler_address}") == alone
    assert workspace.json("runs repeat 2")["identical"]


def test_what_does_not_change_is_prepared_once(workspace, checkpoint, monkeypatch):
    prepared, prepare = [], Backtest.prepare
    monkeypatch.setattr(Backtest, "prepare", lambda plan, market: prepared.append(1) or prepare(plan, market))
    frames = {each.symbol: frame_of(each) for each in scenario(hours=6, history_days=2).market}
    given = {"model": checkpoint, "settings": {"embedding.provider": "hashing"}}
    found = api.sweep(frames, "hybrid", {"gate.band": [0.02, 0.3], "memory": [True, False]}, folds=2, **given)
    assert len(prepared) == 1
    assert any("overlaps the model's training" in warning for warning in found.warnings)
    scaled = api.sweep(frames, "hybrid", {"prior.exposure": [0.1, 0.3]}, folds=2, **given).results
    assert scaled["mean_exposure"][1] > 2 * scaled["mean_exposure"][0]


def test_a_failing_configuration_and_a_key_without_effect_are_named(workspace):
    grid = {"days": [5, 13], "executor.keep_holds_days": np.arange(1, 3)}
    found = api.sweep(workspace.frames, "momentum.py", grid)
    assert found.results["days"].to_list() == [5, 5]
    assert found.warnings[0].startswith("2 of the 4 configurations failed")
    assert found.warnings[1].startswith("executor.keep_holds_days changed nothing")
    assert ">-</td>" in found._repr_html_()


def test_a_sweep_that_may_choose_its_own_fee_says_that_it_is_flattered(workspace):
    found = api.sweep(workspace.frames, Momentum, {"broker.fee_bps": [0, 80]})
    assert found.best == {"broker.fee_bps": 0}
    assert found.warnings[0].startswith("broker.fee_bps is a cost")


def test_another_checkpoint_or_an_edited_module_is_another_try(workspace):
    agents = [random_agent(), random_agent(actor__bias=[1, 0, 0])]
    assert len(set(fingerprints([Backtest(Settings(), "rl", agent=each) for each in agents * 2]))) == 2

    (helper := workspace.folder / "levels.py").write_text("HIGH = 1")
    (workspace.folder / "levelled.py").write_text(f"import levels{MOMENTUM_FILE}")
    before = fingerprints([Backtest(Settings(), "levelled.py")])
    helper.write_text("HIGH = 2")
    assert fingerprints([Backtest(Settings(), "levelled.py")]) != before


def test_tries_on_overlapping_bars_count_and_so_does_another_period(workspace):
    def tries(days, data=workspace.frames, **period):
        return api.sweep(data, Momentum, {"days": days}, workers=1, **period).summary["configurations"]

    symbol, frame = next(iter(workspace.frames.items()))
    early, middle, late = (iso(frame["open_time"][row]) for row in (20, 100, -1))
    assert tries([3, 4, 5, 6]) == tries([3, 4]) == 4
    assert tries([7, 8], end=late) == 6
    assert tries([3, 4], start=early) == 8
    assert tries([3, 4], end=middle) == 10
    assert tries([3, 4], {symbol: frame[1:], "OTHERUSDT": frame}) == 12
    assert tries([3, 4], {"THIRDUSDT": frame}) == 2
    assert api.compare_runs(1, 3).summary["configurations"] == 12
    evaluated = workspace.json("evaluate --data bars --strategy momentum.py --workers 1")
    assert evaluated["configurations"] == 13


def test_a_strategys_tries_on_another_file_of_the_same_coins_count_and_another_strategys_do_not(workspace):
    early, late = ({"BTCUSDT": workspace.frames["BTCUSDT"][rows]} for rows in (slice(150), slice(150, None)))
    api.backtest(early, "hold")
    api.sweep(early, Momentum, {"days": [3, 4, 5]}, workers=1)
    assert api.sweep(late, Momentum, {"days": [3, 4, 5]}, workers=1).summary["configurations"] == 6


def test_the_surface_averages_over_the_other_keys(workspace):
    found = api.sweep(
        workspace.frames, Momentum, {"days": [5, 20], "skip": [0, 3, 9], "broker.fee_bps": [0, 80]}
    )
    surface = sweeps.document(found.summary, found.curves).surfaces[1]
    assert surface.title == "Sharpe ratio in the folds, averaged over broker.fee_bps"
    assert surface.rows["20"][2] == pytest.approx(
        found.results.filter(days=20, skip=9)["sharpe_in_folds"].mean()
    )
    assert "days \\ skip" in workspace.run("runs show --report sweep.html").stdout
    assert (workspace.folder / "sweep.html").read_text().count('class="surface"') == 6


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--grid days", "takes KEY=A,B,C"),
        ("--grid days=,", "no value for days"),
        ("--grid dyas=1,2", "no parameter 'dyas'"),
        ("--grid days=5,soon", "days cannot be 'soon'"),
        ("--grid risk.stop_loss=0,2", "risk.stop_loss"),
        ("--grid days=5,6 --set days=7", "both --set and --grid"),
        ("--grid days=13", "Every configuration failed.*unlucky"),
        ("--grid days=5,6 --from 2015-10-20", "too few"),
        ("--grid days=5,6 --from 2030-01-01", "No bar opens"),
        (" ".join(f"--grid {key}={','.join(map(str, range(99)))}" for key in "abcd"), "at most 10,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_grid_is_refused_with_its_reason(workspace, more, message):
    with pytest.raises(UserError, match=message):
        workspace.run(f"sweep --data bars --strategy momentum.py --workers 1 {more}")


def test_a_grid_reads_values_as_set_does():
    assert grid_values(["a=1, 2.5,true,4h,", 'b=[1,2],[3],"x,y"', "a=7"], None) == {
        "a": [1, 2.5, True, "4h", 7],
        "b": [[1, 2], [3], "x,y"],
    }


def test_a_notebook_shows_progress_and_results_draw_themselves(workspace, monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda bundle, raw: shown.append(bundle["text/html"]))
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=None),
        display=SimpleNamespace(display=lambda *_, **__: handle),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    found = api.sweep(workspace.frames, Momentum, SMALL)
    assert shown[0].endswith("Trying the configurations: 0 of 8")
    assert shown[-1] == ""
    for result in (
        found,
        api.backtest(workspace.frames, "sma"),
        api.load_run(1),
        api.load_run(2),
        api.compare_runs(1, 2),
    ):
        cell = result._repr_html_()
        assert cell.count("<svg") == 3
        assert "<script" not in cell
