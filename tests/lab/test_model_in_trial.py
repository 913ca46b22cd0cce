"""A language model in a backtest's forecast trial."""

import pytest

from remem.contracts.memory import Note
from remem.errors import UserError
from remem.times import DAY, HOUR
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.with_model import evaluate_with_model, run_with_model
from remem_lab.research.evaluation.result import Rigour
from tests.support.bots import make_settings
from tests.support.markets import START
from tests.support.planted_words import planted_words, with_and_without_the_embedding
from tests.support.ranked_markets import coins
from tests.support.servers import prompt_in
from tests.support.speakers import named_model

pytestmark = pytest.mark.slow

MARKET, FROM, ROUNDS = coins(8, 24 * 12), START + 9 * DAY, 18


def run(model, folder, values=None, agree=lambda estimate: None, notes=()):
    prices = {"llms.m.input_usd_per_million": 1, "llms.m.output_usd_per_million": 1}
    settings = make_settings(named_model("m", model) | prices | (values or {}))
    plan = Backtest(settings, "debate", start=FROM, params={"every": "2d"}, llm="m", notes=notes)
    return run_with_model(plan, MARKET, folder / "replies", agree).summary


def trial_prompts(model):
    return [prompt for body in model.chats if "asset | " in (prompt := prompt_in(body))]


def test_its_rounds_are_agreed_to_and_billed_with_the_debates_and_repeat_for_free(model, tmp_path):
    estimates, news = [], [Note(kind="headline", layer="short", text="C03 is up", known_at=FROM + 5 * HOUR)]
    first = run(model, tmp_path, agree=estimates.append, notes=news)
    (estimate,), bill = estimates, first["llm"]
    assert (estimate.trial_calls, estimate.fewest_calls) == (2 * ROUNDS, len(model.chats))
    assert (bill["rounds"], bill["calls"], bill["bill_usd"]) == (ROUNDS, len(model.chats), bill["cost_usd"])
    assert (first["skill"]["m"]["kind"], first["skill"]["m"]["rounds"]) == ("model", ROUNDS - 1)
    shown = ['on asset_4: "asset_4 is up"' in prompt for prompt in trial_prompts(model)]
    assert shown == [False] + [True] * 6 + [False] * 11
    again = run(model, tmp_path, agree=estimates.append, notes=news)
    assert (again["skill"], again["llm"]["calls"], len(estimates)) == (first["skill"], 0, 1)
    assert again["llm"]["bill_usd"] == bill["bill_usd"] > 0


def test_an_evaluation_asks_each_round_once_for_all_its_folds_under_one_estimate(model, tmp_path):
    settings, estimates = make_settings(named_model("m", model)), []
    plan = Backtest(settings, "debate", start=FROM + DAY, params={"every": "2d"}, llm="m")
    found = evaluate_with_model(plan, MARKET, tmp_path / "replies", estimates.append, Rigour(2)).summary
    assert (len(trial_prompts(model)), found["skill"]["m"]["rounds"]) == (12, 11)
    assert [each.fewest_calls for each in estimates] == [len(model.chats)]


def test_nothing_is_asked_before_the_user_agrees(model, tmp_path):
    def refuse(estimate):
        raise UserError(str(estimate))

    with pytest.raises(UserError, match=f"Up to {16 * ROUNDS} are for the forecast trial"):
        run(model, tmp_path, {"trial.model_variants": True}, refuse)
    assert model.chats == []


def test_a_setting_keeps_it_out(model, tmp_path):
    assert "m" not in run(model, tmp_path, {"trial.models": False})["skill"]
    assert trial_prompts(model) == []


def test_a_model_that_can_only_debate_is_soon_no_longer_asked_for_scores(model, tmp_path):
    model.forecast = lambda body, name: ("high", "")
    summary = run(model, tmp_path)
    assert (len(trial_prompts(model)), summary["skill"]["m"]["rounds"]) == (12, 0)
    assert any("12 of the model's 12 replies in the trial" in each for each in summary["warnings"])


def test_words_alone_give_the_network_skill_and_hybrid_trades_them_where_they_pay():
    shown, hidden = with_and_without_the_embedding(*planted_words(2.5, count=8, days=40, history_days=10))
    assert shown["skill"]["gossip"]["verdict"] == "too_early"
    assert shown["skill"]["network"]["verdict"] == "ahead"
    assert hidden["skill"]["network"]["verdict"] == "too_early"
    assert abs(hidden["skill"]["network"]["score"]) < 0.05
    assert shown["net_return"] > hidden["net_return"] + 0.02


def test_words_that_do_not_pay_their_costs_move_no_trade():
    shown, hidden = with_and_without_the_embedding(*planted_words(0.5, count=8, days=34, history_days=10))
    assert (shown["skill"]["network"]["verdict"], hidden["skill"]["network"]["verdict"]) == (
        "ahead",
        "too_early",
    )
    assert (shown["fills"], shown["net_return"]) == (hidden["fills"], hidden["net_return"])
