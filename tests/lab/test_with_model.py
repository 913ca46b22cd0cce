"""Backtests and evaluations of the `debate` strategy, with a model in charge."""

import re
import zlib

import numpy as np
import pytest

from remem.contracts.common import FIVE_ACTIONS
from remem.contracts.memory import Note
from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.times import DAY, HOUR, iso
from remem_lab.api import backtest
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.llm_score import DebateLog, hit_rate_of
from remem_lab.llm.with_model import evaluate_with_model, run_with_model
from remem_lab.research.evaluation.result import Rigour
from tests.support.bots import make_settings
from tests.support.markets import START, frame_of, random_walk
from tests.support.servers import completion, prompt_in
from tests.support.speakers import Forecaster, named_model

pytestmark = pytest.mark.slow

MARKET = [random_walk(24 * 14, seed, symbol, HOUR) for seed, symbol in enumerate(("BTCUSDT", "ETHUSDT"))]
FROM = START + 9 * DAY
NO_LIMITS = {"risk.stop_loss": 0, "risk.daily_loss": 0, "risk.max_drawdown": 0, "risk.max_symbol_exposure": 1}


def run(model, folder, values=None, every="1d", agree=lambda estimate: None):
    settings = make_settings(named_model("m", model) | NO_LIMITS | (values or {}))
    plan = Backtest(settings, "debate", start=FROM, params={"every": every}, llm="m")
    return run_with_model(plan, MARKET, folder / "replies", agree)


def test_verdicts_move_the_target_by_halves_and_quarters_from_zero_and_within_the_share(model, tmp_path):
    days = [
        "increase",
        "significantly_increase",
        "significantly_increase",
        "decrease",
        "significantly_decrease",
    ]
    model.action = lambda body, asset: days[min((len(model.chats) - 1) // 3, 4)]
    decisions = run(model, tmp_path).decisions.filter(symbol="BTCUSDT")
    assert decisions["target_weight"].gather(range(12, 120, 24)).to_list() == [
        0.125,
        0.375,
        0.5,
        0.375,
        0.125,
    ]
    assert decisions["weight"][12] == pytest.approx(0.125, abs=0.005)


@pytest.mark.parametrize(("action", "low", "high"), [("sell", 0, 0.05), ("buy", 0.8, 1)])
def test_a_model_that_never_wavers_ends_all_out_or_all_in(model, tmp_path, action, low, high):
    model.action = action
    frames = {candles.symbol: frame_of(candles) for candles in MARKET}
    settings = named_model("m", model) | NO_LIMITS | {"embedding.provider": "hashing"}
    result = backtest(
        frames,
        "debate",
        params={"every": "1d"},
        start=iso(FROM),
        settings=settings,
        llm="m",
        replies=tmp_path / "r",
    )
    assert low <= result.equity["exposure"][-1] <= high
    assert result.summary["llm"]["debates"] == len(result.debates) == 6


def test_the_estimate_is_a_ceiling_even_if_all_disagree_and_are_asked_twice(model, tmp_path):
    model.action = lambda body, asset: "buy" if "You are Seeker" in str(body) else "significantly_decrease"
    model.refuse = lambda body: None if "could not be used" in prompt_in(body) else completion("Well...")
    estimates = []
    prices = {"llms.m.input_usd_per_million": 1, "llms.m.output_usd_per_million": 2, "debate.every_bars": 48}
    result = run(model, tmp_path, prices, None, estimates.append)
    (estimate,), account = estimates, result.summary["llm"]
    assert estimate.calls - 11 == account["calls"] == len(model.chats) == 2 * account["unusable"]
    assert 0 < account["bill_usd"] <= estimate.usd
    assert f"{account['unusable']} of the model's {account['calls']} replies could not" in result.warnings[-1]
    lead = (result.summary["net_return"] - account["bill_usd"] / 10_000) - result.summary["constant"][
        "net_return"
    ]
    assert account["lead_over_constant"] == {"value": pytest.approx(lead, abs=2e-4), "interval": None}


OWN_KEY = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.05}}


@pytest.mark.parametrize("usage", [OWN_KEY, {"cost": 0.05}])
@pytest.mark.parametrize("prices", [{}, {"input_usd_per_million": 1.5, "output_usd_per_million": 7.5}])
def test_a_reported_cost_stops_it_at_the_budget_and_is_its_bill(model, tmp_path, usage, prices):
    model.usage, values = usage, {f"llms.m.{key}": price for key, price in prices.items()}
    for _ in range(2):
        with pytest.raises(UserError, match=r"today's budget of \$1 is spent \(llms.m.daily_usd\)"):
            run(model, tmp_path, values, "12h")
        assert len(model.chats) == 20
    account = run(model, tmp_path, values | {"llms.m.daily_usd": 5}, "12h").summary["llm"]
    assert (account["replayed"], account["bill_usd"]) == (20, pytest.approx(0.05 * len(model.chats)))


def test_it_asks_again_before_reported_costs_pass_the_dollars_that_were_agreed(model, tmp_path):
    model.usage, asked = {"cost": 0.05}, []
    result = run(model, tmp_path, agree=lambda estimate: asked.append((len(model.chats), estimate)))
    (_, first), (calls_so_far, second) = asked
    assert (first.usd, calls_so_far, second.revised) == (0, 1, True)
    assert "reports up to $0.0500 a call" in second.warning
    assert 0 < result.summary["llm"]["bill_usd"] <= second.usd


@pytest.mark.parametrize("actions", [("decrease", "increase"), ("increase", "decrease")])
def test_a_model_that_contradicts_itself_is_asked_once_more_and_trades_nothing(model, tmp_path, actions):
    opinions = ", ".join(f'"asset_1": {{"action": "{action}", "confidence": 1}}' for action in actions)
    model.script.append(completion('{"asset_1": {"action": "hold", "confidence": 1}}'))
    model.always = completion(f'{{"opinions": {{{opinions}}}}}')
    summary = run(model, tmp_path).summary
    assert (summary["fills"], summary["llm"]["unusable"]) == (0, len(model.chats) - 1)
    assert len(model.chats) == 1 + 2 * (6 * 3 - 1)


def test_replies_in_full_width_marks_give_the_result_of_plain_ones(model, tmp_path):
    plain, opinions = run(model, tmp_path), model.opinions
    model.opinions = lambda body: opinions(body).replace(": ", "\uff1a").replace(", ", "\uff0c")
    (tmp_path / "wide").mkdir()
    wide = run(model, tmp_path / "wide")
    assert (len(wide.fills) > 0, wide.summary["llm"]["unusable"]) == (True, 0)
    assert wide.fills.equals(plain.fills)


def test_it_stops_early_if_no_reply_can_be_used_and_asks_again_once_that_is_mended(model, tmp_path):
    model.always = completion('{"opinions": {', "length")
    with pytest.raises(UserError, match=r"None of the 12 replies of m .* raise llms.m.max_output_tokens"):
        run(model, tmp_path)
    model.always = None
    assert run(model, tmp_path).summary["llm"]["unusable"] == 0


def test_recorded_replies_that_a_new_prompt_misses_are_told_of_before_spending(model, tmp_path):
    first, estimates = run(model, tmp_path).summary["llm"], []
    assert run(model, tmp_path, agree=estimates.append).summary["llm"]["replayed"] == first["calls"]
    run(model, tmp_path, {"broker.fee_bps": 5}, agree=estimates.append)
    (estimate,) = estimates
    assert f"holds {first['calls']} recorded replies" in estimate.warning


def test_no_prompt_gives_a_symbol_a_date_or_a_price_away(model, tmp_path):
    model.action = lambda body, asset: FIVE_ACTIONS[zlib.crc32(str(body).encode()) % 5]
    model.rationale = "I like asset_2."
    run(model, tmp_path)
    assert "I like asset_2." in prompt_in(model.chats[-1])
    assert not re.search(r"BTC|ETH|2024|(?<![\d.])\d{5}", " ".join(map(prompt_in, model.chats)))


def test_prompts_show_the_newest_headlines_and_none_that_is_still_to_come(model, tmp_path):
    hours = range(-72, 24, 2)
    notes = [
        Note(kind="headline", layer="short", text=f"Story {hour}", known_at=FROM + hour * HOUR)
        for hour in hours
    ]
    settings = make_settings(named_model("m", model))
    plan = Backtest(settings, "debate", start=FROM, end=FROM + 2 * HOUR, notes=notes, llm="m")
    run_with_model(plan, MARKET, tmp_path / "r", print)
    shown = [int(hour) for hour in re.findall(r"Story (-?\d+)", prompt_in(model.chats[0]))]
    assert sorted(shown) == [-4, -2, 0]


def test_the_result_names_the_characters_own_models(model, tmp_path):
    cast = [{"name": "A", "model": "left"}, {"name": "B", "model": "right"}]
    values = {"llm.provider": "openai", "llm.base_url": model.url, "llm.model": "unused"}
    plan = Backtest(make_settings(values | {"debate.characters": cast}), "debate", start=FROM + 4 * DAY)
    assert run_with_model(plan, MARKET, tmp_path / "r", print).summary["llm"]["model"] == "left+right"


def test_an_evaluation_takes_a_model_and_sets_it_beside_the_rules(model, tmp_path):
    plan, estimates = (
        Backtest(make_settings(named_model("m", model)), "debate", params={"every": "2d"}, llm="m"),
        [],
    )
    found = evaluate_with_model(plan, MARKET[:1], tmp_path / "r", estimates.append, Rigour(folds=2)).summary
    assert {"debate", "rules", "constant"} <= found["strategies"].keys()
    assert 0 < found["llm"]["calls"] == len(model.chats) <= estimates[0].calls
    assert found["look_ahead"] == "passed"


@pytest.mark.parametrize(("accuracy", "sign"), [(1, 1), (0, -1)])
def test_an_informed_and_a_wrong_model_are_told_from_chance(accuracy, sign):
    candles, log = random_walk(110, 0, interval=DAY), DebateLog(Timescale(DAY))
    speaker = Forecaster(candles, accuracy, 0)
    Backtest(make_settings(), "debate", speaker=speaker, listener=log, params={"every": "1d"}).run([candles])
    score = log.hit_rate()
    low, high = score["hit_rate_lead_interval"]
    assert (low > 0) - (high < 0) == sign
    assert score["hit_rate"] == accuracy


def test_guessing_is_seldom_taken_for_skill_even_by_a_bull_in_a_rising_market():
    random, claims = np.random.default_rng(0), 0
    for _ in range(100):
        rose, bullish = random.random((2, 80)) < 0.7
        score = hit_rate_of(np.column_stack([np.ones(80), rose == bullish, rose, bullish]))
        low, high = score["hit_rate_lead_interval"]
        claims += low > 0 or high < 0
    assert claims <= 8


def test_two_models_are_compared_from_the_command_line_and_a_run_repeats_for_free(workspace, model):
    model.action = lambda body, asset: {"bull": "buy", "bear": "sell"}[body["model"]]
    tables = [
        f'[llms.{name}]\nprovider = "openai"\nbase_url = "{model.url}"\nmodel = "{name}"\n'
        "input_usd_per_million = 20\ndaily_usd = 99\n"
        f'[portfolios.{name}]\nstrategy = "debate"\nllm = "{name}"\nparams = {{ every = "100d" }}\n'
        for name in ("bull", "bear")
    ]
    (workspace.folder / "remem.toml").write_text("".join(tables))
    rows = workspace.json("compare --data bars --portfolio bull --portfolio bear --yes")["portfolios"]
    assert rows["bull"]["mean_exposure"] > 0.1
    assert rows["bull"]["lead"] < rows["bull"]["sharpe"] - rows["bull"]["constant"]["sharpe"] - 1e-4, (
        "its bill"
    )
    calls = len(model.chats)
    summary = workspace.json("backtest --data bars --portfolio bear --debates bear.jsonl")
    assert (summary["fills"], summary["llm"]["replayed"]) == (0, calls / 2)
    assert len((workspace.folder / "bear.jsonl").read_text().splitlines()) == summary["llm"]["debates"]
    assert workspace.json("runs repeat last")["identical"]
    assert len(model.chats) == calls
