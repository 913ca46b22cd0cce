"""Portfolios that are run by their own debates, in a running bot."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from remem.contracts.executor import TradeFilter
from remem.home import Home
from remem.llm.templates import built_in_source
from remem.money import plain
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import MINUTE
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.with_model import run_with_model
from tests.support.bots import make_settings, running, settings_for, until
from tests.support.homes import verify_home
from tests.support.markets import scenario, simulator_of
from tests.support.servers import hanging, openai_error, prompt_in, served
from tests.support.side_by_side import swayed_by_every_byte
from tests.support.speakers import named_model

pytestmark = pytest.mark.slow

MARKET = scenario(hours=4.5, history_days=3, years=1.2)
NO_OTHERS = {f"portfolios.{name}.enabled": False for name in DEFAULT_PORTFOLIOS if name != "main"} | {
    "portfolios.main.strategy": "constant"
}


def run_by(name):
    return {f"portfolios.{name}.strategy": "debate", f"portfolios.{name}.llm": name}


@asynccontextmanager
async def traded(folder, values, minutes):
    end = MARKET.live_from + minutes * MINUTE
    with served(simulator_of(MARKET._replace(market=[c.between(end=end) for c in MARKET.market]))) as url:
        async with running(settings_for(url, MARKET.symbols, NO_OTHERS | values), Home(folder)) as bot:
            await until(lambda: bot["feed"].phase == "finished", "the replay's end", 240)
            yield bot


async def test_a_replay_and_its_backtest_send_the_same_prompts_and_make_the_same_fills(tmp_path, model):
    model.action = swayed_by_every_byte
    values = named_model("mine", model) | run_by("mine")
    async with traded(tmp_path / "home", values, 270) as bot:
        fills = (await bot["executor"].fills(TradeFilter(portfolio="mine"), 100, None)).items[::-1]
        decision = await bot["executor"].decision(fills[0].decision_id)
        exchange = (await bot["reasoning"].exchanges(decision.debate_id))[0]
    live, model.chats = model.chats, []
    plan = replace(
        Backtest.of_portfolio(make_settings(values), "mine"), start=MARKET.live_from, history=MARKET.history
    )
    result = run_with_model(plan, MARKET.market, tmp_path / "replies", lambda estimate: None)

    assert [chat["messages"] for chat in model.chats] == [chat["messages"] for chat in live]
    for words in ("entry price", "weekly precedent", "Outcomes of your past calls", "You chose"):
        assert any(words in prompt_in(chat) for chat in live)
    assert len(fills) >= 4
    made = [(each.symbol, each.side, plain(each.quantity), plain(each.price)) for each in fills]
    assert result.exact_fills.select("symbol", "side", "quantity", "price").rows() == made
    assert (
        exchange.prompt == prompt_in(live[0]) == result.debates[0]["exchanges"][0]["messages"][1]["content"]
    )
    assert "mine gave the signal to" in decision.why


async def test_models_run_side_by_side_whatever_others_do_and_keep_their_budgets(tmp_path, model):
    (template := tmp_path / "wary.jinja").write_text(f"Be wary.\n{built_in_source()}")
    model.action = lambda body, _: "decrease" if "Be wary." in str(body) else "significantly_increase"
    model.rationale = "Asset_1 leads."
    model.refuse = lambda body: {"stuck": hanging, "broke": openai_error(402, "No credit.")}.get(
        body["model"]
    )
    values = {"debate.every_bars": 10, "portfolios.debate.enabled": True}
    for name in ("bold", "wary", "stuck", "broke"):
        values |= named_model(name, model) | run_by(name)
    values |= {"llms.wary.template": str(template), "llms.wary.daily_calls": 7}
    values |= {"llms.stuck.timeout_s": 3600, "llms.stuck.replay_wait_s": 0.1}

    async with traded(tmp_path, values, 25) as bot:
        portfolios = {each.name: each for each in await bot["executor"].portfolios()}
        before = {each.name: each.today.calls for each in (await bot["reasoning"].spending()).models}
        health = await bot["reasoning"].health()
        (debate,) = (await bot["reasoning"].debates(None, None, None, 1, None, "bold")).items
        (held, *_) = (await bot["executor"].decisions(TradeFilter(portfolio="broke"), 9, None)).items
    assert sum(each.weight for each in portfolios["bold"].positions) > 0.8
    assert [portfolios[name].fills for name in ("wary", "stuck", "broke")] == [0, 0, 0]
    assert before == {"bold": 9, "wary": 6, "stuck": 1, "broke": 1}
    assert [portfolios[name].speaker[:10] for name in ("debate", "bold", "wary")] == [
        "rules",
        "bold",
        "wary (wary",
    ]
    assert debate.opinions[0].rationale == "BTCUSDT leads."
    assert (held.reason, portfolios["bold"].problem) == ("model_silent", "")
    assert 'the account has no credit (HTTP 402: "No credit.")' in portfolios["broke"].problem
    assert [each.split()[1] for each in health.degraded] == ["broke", "wary"]
    assert [each.split()[1] for each in health.expected] == ["wary"]

    async with traded(tmp_path, values | {"llms.bold.model": "bolder"}, 28) as bot:
        after = {each.name: each.today.calls for each in (await bot["reasoning"].spending()).models}
        standings = {each.portfolio: each for each in (await bot["executor"].performance(2, True)).standings}
    assert after == {"bold": 12, "wary": 6, "stuck": 2, "broke": 2}
    assert standings["wary"].started_at == MARKET.live_from + MINUTE
    assert standings["bold"].started_at >= MARKET.live_from + 25 * MINUTE
    assert (standings["bold"].speaker, standings["bold"].fills) == ("bolder", 2)
    assert (standings["bold"].starting_equity, standings["bold@1"].speaker) == (10_000, "bold")
    assert float(standings["bold@1"].equity) == pytest.approx(float(portfolios["bold"].equity), rel=2e-3)
    assert verify_home(Home(tmp_path))[0] == []
