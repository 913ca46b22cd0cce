"""Runs the demo with a user's file, a trusted tilt and a model that speaks, and backtests each portfolio."""

import json
import zlib
from dataclasses import replace

from remem.contracts.common import FIVE_ACTIONS
from remem.policy import Policy
from remem.times import iso
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.with_model import run_with_model
from tests.support.bots import ROOT, Demo, make_settings
from tests.support.markets import write_market

FILL = ("symbol", "side", "quantity", "price", "fee")


def swayed_by_every_byte(body, asset):
    """A model's action that changes with any difference in its prompt."""
    return FIVE_ACTIONS[1 + zlib.crc32(json.dumps([body["messages"], asset]).encode()) % 4]


def run_side_by_side(folder, market, live_from, checkpoint, model, values):
    """Asserts that fills and prompts are equal. Returns the demo's trades by portfolio, and the prompts."""
    model.action = swayed_by_every_byte
    values = values | {
        "llm.provider": "openai",
        "llm.base_url": f"{model.url}/v1",
        "llm.model": "stand-in",
        "llm.daily_calls": 100_000,
        "embedding.provider": "hashing",
        "training.retrain_days": 0,
        "portfolios.rotation.strategy": str(ROOT / "examples/rotation.py"),
    }
    settings = make_settings(values)
    policy = Policy.load(checkpoint, settings.timescale, settings.prior)
    policy = replace(policy, card=policy.card.model_copy(update={"trust": 1.0}))
    policy.save(folder / "home/checkpoints/current.safetensors")

    flags = ["--data", write_market(folder / "data", market), "--live-from", iso(live_from), "--speed", "max"]
    with Demo(folder, *flags, settings=values) as demo:
        demo.api.wait_for_the_end(timeout_s=3600)
        names = [each["name"] for each in demo.api.get("portfolios")["items"]]
        fills = {name: demo.api.all("fills", portfolio=name) for name in names}
        trades = {name: demo.api.all("decisions", portfolio=name, trades_only=True) for name in names}
    prompts, model.chats = [chat["messages"] for chat in model.chats], []

    for name in names:
        plan = replace(Backtest.of_portfolio(settings, name), start=live_from, policy=policy)
        if plan.needs_policy:
            result = run_with_model(plan, market, folder / "replies.sqlite3", lambda estimate: None)
        else:
            result = plan.run(market)
        made = [(each["decided_at"], *(each[key] for key in FILL)) for each in fills[name]]
        times = (iso(min(each.decided_at, each.time)) for each in result.run.executions)
        assert made == [
            (time, *row) for time, row in zip(times, result.exact_fills.select(FILL).rows(), strict=True)
        ], name
    assert [chat["messages"] for chat in model.chats] == prompts
    return trades, prompts
