"""The strategy `model` on past bars."""

import json

import numpy as np
import pytest

from remem.errors import UserError
from remem.times import DAY, HOUR, iso
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.past_sources import PastSources
from remem_lab.research.evaluation import look_ahead
from tests.support.bots import make_settings
from tests.support.markets import START, from_closes, random_walk, write_market
from tests.support.orders import FREE, FUTURES
from tests.support.processes import remem
from tests.support.servers import position, prompt_in

MARKET = [random_walk(30 * 24, seed, symbol, HOUR) for seed, symbol in enumerate(("BTCUSDT", "ETHUSDT"))]
FROM = iso(START + 27 * DAY)


def served_by(model):
    return {
        "llm.provider": "openai",
        "llm.base_url": model.url,
        "llm.model": "m",
        "embedding.provider": "hashing",
    }


def test_the_command_asks_before_it_spends_and_repeats_from_its_recording(tmp_path, model):
    model.turn = lambda body, assets: {"positions": {assets[0]: position(0.3), assets[1]: position(7)}}
    sets = [
        f"--set={key}={value}" for key, value in (served_by(model) | {"instructions": "Buy dips."}).items()
    ]
    command = [
        "backtest",
        "--data",
        write_market(tmp_path / "data", MARKET),
        "--from",
        FROM,
        "--strategy",
        "model",
    ]
    command += [*sets, "--set=every=1d", "--replies", tmp_path / "replies", "--json"]
    refused = remem(*command, check=False)
    assert ("as few as 4" in refused.stderr, "Nothing was spent" in refused.stderr, model.chats) == (
        True,
        True,
        [],
    )

    first = json.loads(remem(*command, "--yes", "--debates", tmp_path / "turns.jsonl").stdout)
    again = json.loads(remem(*command).stdout)
    assert (len(model.chats), again["llm"]["replayed"], again["net_return"]) == (4, 4, first["net_return"])
    assert (first["llm"]["debates"], first["llm"]["with_mistakes"], first["fills"] > 0) == (4, 4, True)
    turn = json.loads((tmp_path / "turns.jsonl").read_text().splitlines()[0])
    assert "its weight was 7" in turn["answer"]["mistakes"][0]
    assert "Buy dips." in turn["exchanges"][0]["messages"][0]["content"]


def test_its_model_is_not_asked_after_a_halt_and_never_without_agreement(tmp_path, model):
    data, settings = write_market(tmp_path / "data", MARKET), served_by(model) | {"risk.max_drawdown": 1e-5}
    with pytest.raises(UserError, match="llm=True"):
        api.backtest(data, "model", settings=settings, store=False)
    with pytest.raises(UserError, match="run by an outside agent"):
        api.backtest(data, "external", store=False)
    result = api.backtest(
        data, "model", start=FROM, settings=settings, llm=True, replies=tmp_path / "r", store=False
    )
    assert (bool(result.summary["halted"]), len(model.chats)) == (True, 1)


def test_evaluate_gives_it_folds_and_no_rules_as_a_rival(tmp_path, model):
    data, given = (
        write_market(tmp_path / "data", MARKET),
        {"llm": True, "replies": tmp_path / "r", "store": False},
    )
    found = api.evaluate(data, "model", params={"every": "1d"}, folds=2, settings=served_by(model), **given)
    assert (found.summary["look_ahead"], found.summary["llm"]["calls"]) == ("passed", len(model.chats))
    assert '"rules"' not in json.dumps(found.summary, default=str)


def test_the_look_ahead_check_finds_a_prompt_that_shows_the_future(monkeypatch):
    async def a_bar_too_many(sources, symbol, start, end):
        return sources.frames[symbol].candles.between(start, end + DAY)

    plan = Backtest(make_settings(), "model")
    monkeypatch.setattr(PastSources, "candles", a_bar_too_many)
    assert look_ahead.check(MARKET, plan).outcome == "failed"


def test_on_perpetuals_it_shorts_with_mirrored_exits_flips_and_hears_of_its_liquidation(tmp_path, model):
    history = random_walk(27 * 24, 0, "BTCUSDT", HOUR, price=100).close[:-1].tolist()
    days = [(100, 89), (89, 100), (100, 100), (100, 124), (124, 124)]
    closes = [*history, 100, *(close for first, last in days for close in np.linspace(first, last, 24))]
    script = iter([position(-1), position(-1), position(1, None, None), position(-5, None, None)])
    model.turn = lambda body, assets: {"positions": {assets[0]: next(script, None)}}
    settings = served_by(model) | FREE | FUTURES | {"broker.max_leverage": 5, "broker.liquidation_fee_bps": 0}
    data = write_market(tmp_path / "data", [from_closes(np.round(closes, 2), interval=HOUR)])
    given = {"llm": True, "replies": tmp_path / "r", "store": False}
    result = api.backtest(data, "model", params={"every": "1d"}, start=FROM, settings=settings, **given)
    trips = result.round_trips.select("side", "exit_reason").rows()
    assert trips == [
        ("short", "take_profit"),
        ("short", "stop"),
        ("long", "strategy"),
        ("short", "liquidation"),
    ]
    assert result.round_trips["exit_price"][:2].to_list() == pytest.approx([90, 89 * 1.05])
    told = prompt_in(model.chats[-2])  # the first turn after the liquidation
    for words in ("asset_1 was liquidated", "in a liquidation, which closed a short", "asset_1 +0.0100%"):
        assert words in told
