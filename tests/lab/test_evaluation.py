"""`evaluate`: its inputs, its stored runs, and skill beside money."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from remem.errors import UserError
from remem.market.panel import PanelScale
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.settings import Settings
from remem.strategies import Strategy
from remem.times import DAY, HOUR, MINUTE, iso, to_datetime
from remem.trial import network, past
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.preparation import Preparations
from remem_lab.inputs.sources import Sources
from remem_lab.llm.with_model import evaluate_with_model
from remem_lab.research.evaluation import look_ahead
from remem_lab.research.evaluation.ablations import ABLATIONS
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Rigour
from remem_lab.research.evaluation.skill import hold_trial, result_of, trial_from
from remem_lab.research.evaluation.workers import InThisProcess
from remem_lab.research.runs.recording import Recorder
from remem_lab.research.runs.store import RunStore
from tests.support.markets import START, frame_of, random_walk
from tests.support.planted_words import planted_words
from tests.support.ranked_markets import coins
from tests.support.speakers import named_model
from tests.support.sweeps import daily_market

PANEL = coins(8, 24 * 45, effect=lambda last: -0.6 * last)
FRAMES = {candles.symbol: frame_of(candles) for candles in PANEL}
FROM = iso(START + 30 * DAY)
OFFLINE = {"embedding.provider": "hashing"}
FEARFUL = """
from remem.strategies import Strategy

class Fearful(Strategy):
    def targets(self, market, portfolio):
        return {"BTCUSDT": 0.5} if (market.sentiment or 100) < 25 else {}
"""
SEER = """
import polars as pl
from remem.strategies import Strategy
BARS = pl.read_csv("bars/BTCUSDT.csv")
RISES = set(BARS.filter(pl.col("close") > pl.col("open"))["open_time"])

class Seer(Strategy):
    weight: float = 0.5

    def targets(self, market, portfolio):
        return {"BTCUSDT": self.weight * (market.time in RISES)}
"""


class Reverses(Strategy):
    def forecast(self, market):
        return {s: market.bars(s).close[-5] / market.bars(s).close[-1] for s in market.panel}


@pytest.fixture
def unchecked(monkeypatch):
    """Spares the look-ahead check's three trainings."""
    monkeypatch.setattr(look_ahead, "check", lambda *_: look_ahead.of_reads([]))


@pytest.fixture
def work(monkeypatch):
    """What the trial has worked out: "recall", or what each fit hid and its seed."""
    done, recall, fitted = [], past.recall_rounds, network.fitted
    monkeypatch.setattr(past, "recall_rounds", lambda *given: done.append("recall") or recall(*given))
    monkeypatch.setattr(network, "fitted", lambda *given: done.append(given[2:]) or fitted(*given))
    return done


@pytest.mark.slow
def test_it_reads_the_sentiment_index_within_its_period_and_is_a_run_like_any_other(workspace):
    (workspace.folder / "fearful.py").write_text(FEARFUL)
    (workspace.folder / "fear.csv").write_text("date,value\n2015-01-01,80\n2015-05-01,10\n")
    given = (
        "--data bars --strategy fearful.py --sentiment fear.csv --from 2015-03-01 --to 2015-09-01 --cash 500"
    )
    tested = workspace.json(f"backtest {given}")
    found = workspace.json(f"evaluate {given} --folds 1 --workers 1 --report page.html")
    for key in ("from", "to", "net_return", "fills", "assumptions"):
        assert found[key] == tested[key]
    assert (found["fills"] > 0, found["configurations"], found["skill"]) == (True, 1, {})
    assert "Net return by fold" in (workspace.folder / "page.html").read_text()

    assert workspace.json("evaluate --run 1 --folds 1 --workers 1 --no-store") == found
    assert [row["kind"] for row in workspace.json("runs list")] == ["evaluation", "backtest"]
    assert found["verdict"] in workspace.run("runs show 2").stdout
    assert workspace.json("runs compare 1 2")["configurations"] == 1
    assert api.repeat(2).identical
    assert not api.repeat(2, changes={"broker.fee_bps": 50}).identical
    with pytest.raises(UserError, match="Run 2 is an evaluation, which keeps no trades"):
        api.load_run(2).fills  # noqa: B018


def test_a_function_is_evaluated_from_python_and_bad_requests_name_the_way_out(workspace):
    found = api.evaluate(workspace.frames, lambda bars: 0.5, folds=3)
    assert (found.run_id, found.summary["look_ahead"]) == (1, "passed")
    assert found.table["name"].to_list() == ["<lambda>", "constant", "trend", "hold"]
    growth = (1 + found.folds["<lambda>"]).product()
    assert found.equity["equity"][-1] == pytest.approx(10_000 * growth)
    assert (found.skill.height, found.ablations.height) == (0, 0)
    assert "&lt;lambda&gt;" in found._repr_html_()
    for options, told in [
        ({"start": "2030-01-01"}, "Give an earlier --from"),
        ({"start": "2015-01-01"}, "no bars before --from to train on"),
        ({"folds": 0}, "from 1 to 50 folds"),
    ]:
        with pytest.raises(UserError, match=told):
            api.evaluate(workspace.frames, **options)
    with pytest.raises(UserError, match="--data, or name a stored run"):
        workspace.run("evaluate")


@pytest.mark.slow
def test_a_strategys_skill_over_the_folds_is_a_backtests_and_is_not_taken_for_profit(work):
    found = api.evaluate(FRAMES, Reverses, start=FROM, folds=3, store=False).summary
    assert found["skill"] == api.backtest(FRAMES, Reverses, start=FROM, store=False).summary["skill"]
    assert (found["skill"]["strategy"]["verdict"], found["skill"]["strategy"]["rounds"]) == ("ahead", 89)
    assert (found["edge"], found["look_ahead"], work) == (False, "passed", [])
    assert "ahead of chance" in found["verdict"]
    assert "Skill is not profit: trading on them breaks even at" in found["verdict"]


@pytest.mark.slow
def test_the_networks_lead_over_each_ablation_comes_from_one_recall_and_the_fewest_fits(work):
    plan, start = Backtest(Settings()), START + 35 * DAY
    held = hold_trial(PANEL, plan, start, ["hybrid", *ABLATIONS])
    assert (work[0], [sorted(each[0]) for each in work[1:]]) == ("recall", [[], ["memory"], [], ["strategy"]])
    assert (held.lead_over("flat_memory"), held.lead_over("no_embedding")["interval"]) == (None, [0, 0])

    forgetful = plan.changed({"memory": False})
    without = result_of(trial_from(PANEL, forgetful, start), forgetful).as_json()["network"]
    lead, whole = held.lead_over("no_memory"), held.result.as_json()["network"]
    assert (lead["rounds"], lead["break_even_fee_bps"]) == (59, without["break_even_fee_bps"])
    assert lead["lead"] == pytest.approx(whole["score"] - without["score"], abs=2e-6)


@pytest.mark.slow
def test_where_only_a_models_words_tell_the_embedding_leads_in_skill_and_in_money(unchecked, tmp_path):
    plan, market = planted_words(2.5, count=8, days=36, history_days=10)
    plan = plan.changed({"debate.every_bars": 48})
    plan = replace(plan, policy=train([market[0].between(end=plan.start)], plan.replay()))
    found = evaluate(market, plan, InThisProcess(), Rigour(folds=2))
    without = found.ablations.filter(name="no_embedding").row(0, named=True)
    assert (without["skill_verdict"], without["skill_low"] > 0.3) == ("ahead", True)
    assert found.summary["ablations"]["no_embedding"]["return_lead"] > 0.03
    assert "measurably worse with no strategy, and worse with no embedding" in found.summary["verdict"]

    recorder = Recorder(RunStore(tmp_path / "runs"), market, Sources())
    recorder.evaluation(plan, found)
    assert "the part helps" in api.load_run(1, tmp_path)._repr_html_()
    others = [recorder.other_tries([plan], ablated=each) for each in (True, False)]
    assert (found.summary["configurations"], others) == (6, [0, 5])


@pytest.fixture
def trained(checkpoint):
    """A checkpoint, and a day of bars after its training, with two before."""
    policy = Policy.load(checkpoint, Timescale(MINUTE), Settings().prior)
    return policy, random_walk(3 * 24 * 60, start=policy.card.end - 2 * DAY)


def test_a_checkpoint_is_evaluated_only_after_its_training(checkpoint, trained, unchecked):
    (policy, candles), given = trained, {"model": checkpoint, "settings": OFFLINE, "store": False}
    bars, start = {"BTCUSDT": frame_of(candles)}, iso(policy.card.end)
    with pytest.raises(UserError, match=f"would flatter it. Give --from {start}"):
        api.evaluate(bars, **given)
    found = api.evaluate(bars, start=start, folds=1, ablations=False, **given).summary
    assert (found["checkpoint"], found["seeds"]) == (policy.name, [0])
    assert found["net_return"] == api.backtest(bars, start=start, **given).summary["net_return"] != 0


def test_a_models_ablations_are_agreed_to_at_once_billed_apart_and_never_paid_twice(
    model, tmp_path, trained, unchecked
):
    (policy, candles), estimates = trained, []
    values = named_model("m", model) | {"llms.m.input_usd_per_million": 0.01, "debate.every_bars": 720}
    plan = Backtest(Settings(), policy=policy, start=policy.card.end, llm="m").changed(OFFLINE | values)
    first, again = (
        evaluate_with_model(plan, [candles], tmp_path / "r", estimates.append, Rigour(1)).summary
        for _ in "12"
    )
    (estimate,), rows, calls = estimates, first["strategies"], len(model.chats)
    assert len({str(body) for body in model.chats}) == calls == first["llm"]["calls"] <= estimate.calls
    assert (again["llm"]["calls"], again["strategies"]) == (0, rows)
    bills = {name: row.get("bill_usd", 0) for name, row in rows.items()}
    assert 0 == bills["no_strategy"] == bills["rules"] < bills["no_debate"] < bills["hybrid"]
    apart = sum(bills[name] for name in ("hybrid", "no_memory", "flat_memory", "no_debate"))
    assert apart == pytest.approx(first["llm"]["bill_usd"], abs=1e-5)


@pytest.mark.slow
def test_preparations_share_a_trial_unless_a_setting_changes_it(work):
    shared, plan = Preparations(PANEL), Backtest(Settings(), "hold", start=START + 40 * DAY)
    alone = {"debate.characters": [{"name": "A", "risk_attitude": "averse"}]}
    changes = [{}, {"memory.layered": False}, {"training.seed": 1}, alone, {}]
    said = [shared.of(plan.changed(each)).trial.network() for each in changes]
    assert work == ["recall", *((frozenset(), seed) for seed in (0, 1, 0))]
    assert said[0] is said[1] is said[4]
    assert np.array_equal(said[3], plan.changed(alone).prepare(PANEL).trial.network())
    assert not np.array_equal(said[3], said[0])


class Peeks(Strategy):
    """Ranks by the next bar, which the array behind its view holds. It trades nothing."""

    def forecast(self, market):
        seen = {symbol: market.bars(symbol).close for symbol in market.panel}
        ahead = {
            s: closes.base[min(len(closes), len(closes.base) - 1)] / closes[-1] for s, closes in seen.items()
        }
        return {symbol: rank for rank, symbol in enumerate(sorted(ahead, key=ahead.get))}


@pytest.mark.slow
def test_a_leak_in_a_forecast_alone_fails_the_look_ahead_check():
    found = api.evaluate(FRAMES, Peeks, start=FROM, folds=1, store=False)
    assert (found.summary["skill"]["strategy"]["score"] > 0.3, found.summary["fills"]) == (True, 0)
    assert found.summary["verdict"].startswith("The look-ahead check failed")
    assert "better than chance" not in found._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("leak", [None, "recall", "network"])
def test_the_look_ahead_check_covers_memory_and_the_network(monkeypatch, leak):
    recall, fitted, length = past.recall_rounds, network.fitted, PanelScale(HOUR).round
    if leak == "recall":
        monkeypatch.setattr(past, "recall_rounds", lambda r, since: recall(r, since) + r.returns / 1e3)
    if leak == "network":
        monkeypatch.setattr(network, "fitted", lambda r, cut, *rest: fitted(r, cut + 2 * length, *rest))
    assert look_ahead.same_learning(Backtest(Settings()), PANEL, START + 40 * DAY) == (leak is None)


@pytest.mark.slow
def test_no_verdict_certifies_a_strategy_that_reads_its_own_files(workspace):
    (workspace.folder / "seer.py").write_text(SEER)
    swept = api.sweep("bars", "seer.py", {"weight": [0.4, 0.5]}).summary
    compared = api.compare("bars", {"seer": "seer.py", "hold": "hold"}).summary
    for found in (swept, compared, api.compare_runs(1, 2, 3).summary):
        assert found["deflated_sharpe"] > 0.99
        assert found["verdict"].startswith(
            "Look-ahead could not be checked: the strategy reads with read_csv"
        )
        assert "evidence of an edge" not in found["verdict"]
    assert not swept["edge"]
    with pytest.raises(UserError, match="Run 1 is a sweep"):
        workspace.run("evaluate --run 1")


def test_a_function_that_reads_a_file_or_holds_the_bars_is_not_certified(workspace):
    closes, file = workspace.frames["BTCUSDT"]["close"], workspace.data / "BTCUSDT.csv"

    def holds(bars):
        return float(closes[min(len(bars), 299)] > bars.close[-1])

    def reads(bars):
        return 0.5 if len(bars) else pl.read_csv(file).height

    for function, told in ((holds, "holds data of its own in `closes`"), (reads, "reads with read_csv")):
        found = api.evaluate({"BTCUSDT": workspace.frames["BTCUSDT"]}, function, folds=1).summary
        assert (found["look_ahead"], found["edge"], told in found["verdict"]) == ("incomplete", False, True)


def test_coins_that_list_late_neither_restart_a_fold_nor_take_days_from_it(workspace):
    """Only a time without any bar is left out."""
    frames = daily_market(3, days=300, symbols=("BTCUSDT", "ETHUSDT", "SOLUSDT"))
    frames |= {"ETHUSDT": frames["ETHUSDT"][200:], "SOLUSDT": frames["SOLUSDT"][203:]}
    start = str(to_datetime(frames["BTCUSDT"]["open_time"][100]).date())

    tested = api.backtest(frames, "constant", start=start, store=False).summary
    found = api.evaluate(frames, "constant", start=start, folds=1, store=False).summary
    assert (found["days"], found["fills"]) == (200, tested["fills"])
    assert found["net_return"] == pytest.approx(tested["net_return"])

    holed = {name: pl.concat([each[:-60], each[-10:]]) for name, each in frames.items()}
    assert api.evaluate(holed, "constant", start=start, folds=1, store=False).summary["days"] == 150
