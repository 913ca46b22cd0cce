from dataclasses import replace
from unittest.mock import AsyncMock

import pytest
from playwright.sync_api import expect, sync_playwright

from remem.contracts.common import Page
from remem.contracts.memory import Memory, RelativeOutcome
from remem.contracts.reasoning import Exchange
from remem.contracts.trial import CoinForecast, RoundForecast
from remem.home import Home
from remem.policy import Policy
from remem.scoring.skill import band_of, head_to_head, skill_of
from remem.times import HOUR
from tests.support import brackets
from tests.support.bots import BUSY, settings_for
from tests.support.markets import START, scenario, simulator_of
from tests.support.ranked_markets import planted
from tests.support.servers import LanguageModel, served
from tests.support.skills import standings
from tests.support.watched_bot import WatchedBot

PORTFOLIOS = {
    "model": {"strategy": "debate", "llm": "default"},
    "fragile": {"strategy": "constant", "risk": {"max_drawdown": 0.001}},
    "brackets": {"strategy": brackets.__file__},
}
NOT_NEEDED = {name: {"enabled": False} for name in ("no_memory", "no_strategy", "slow_trend", "debate")}
PLANTED = ["FAKE01USDT", "FAKE02USDT"]
PATIENCE_MS = 90_000
MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'


@pytest.fixture(scope="module")
def markup():
    """What the model gives as its reasons."""
    return MARKUP


@pytest.fixture(scope="module")
def bot(tmp_path_factory, checkpoint):
    """It has traded five hours at quotes, with a trusted policy and a model that always says to buy."""
    home, model, market = Home(tmp_path_factory.mktemp("home")), LanguageModel(), scenario(hours=5)
    model.rationale = MARKUP
    with served(model.app) as model_url, served(simulator_of(market, quotes=True)) as url:
        values = BUSY | {
            "gate.hurdle": 0,
            "training.retrain_days": 0,
            "llm.api_key": "k" * 20,
            "llm.base_url": model_url,
            "llm.daily_calls": 10_000,
            "llm.daily_usd": 100,
            "portfolios": PORTFOLIOS | NOT_NEEDED,
        }
        settings = settings_for(url, ["BTCUSDT", "ETHUSDT"], values)
        policy = Policy.load(checkpoint, settings.timescale, settings.prior)
        replace(policy, card=policy.card.model_copy(update={"trust": 0.5})).save(home.checkpoint)
        with WatchedBot(settings, home) as bot:
            bot.api.wait_for_the_end()
            yield bot


@pytest.fixture(scope="module")
def tab(bot, program):
    """One for all the tests, since loading Plotly is most of what a test would cost."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(base_url=bot.api.url)
        tab.set_default_timeout(PATIENCE_MS)
        tab.faults = []
        tab.on("console", lambda message: message.type == "error" and tab.faults.append(message.text))
        tab.on("pageerror", lambda error: tab.faults.append(str(error)))
        tab.on(
            "request", lambda request: request.url.startswith(bot.api.url) or tab.faults.append(request.url)
        )
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.goto(f"/login?token={bot.api.token}")
        yield tab


@pytest.fixture
def page(tab):
    """A test fails if a script raises, the browser refuses something, or a request leaves the bot."""
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.faults.clear()
    yield tab
    assert [
        fault for fault in tab.faults if "status of 503" not in fault and "status of 422" not in fault
    ] == []


@pytest.fixture
def answer(bot, monkeypatch):
    """Makes a call to a service give that answer, or what that function gives."""

    def set_answer(service, call, given):
        stand_in = AsyncMock(side_effect=given) if callable(given) else AsyncMock(return_value=given)
        monkeypatch.setattr(bot.services[service], call, stand_in)

    return set_answer


@pytest.fixture
def trial(answer, markup):
    """The bot has two coins, so the standings of a forecast trial are stood in for."""
    strengths = {markup: 0.3, "reversal": 0.1, "vote": 0, "momentum": -0.1}
    cards = {name: planted(each, 300, seed) for seed, (name, each) in enumerate(strengths.items())}
    board = standings(
        *(skill_of(name, "baseline", each, cards["reversal"], 4) for name, each in cards.items()),
        planted=PLANTED,
    )
    coins = [
        CoinForecast(symbol=PLANTED[0], value=2, log_return=0.01, outcome=1.5, reason=markup, memory_ids=[1]),
        CoinForecast(symbol="BTCUSDT", value=None),
    ]
    made = RoundForecast(id=7, entrant=markup, time=START, score=0.25, coins=coins)
    texts = dict.fromkeys(("character", "model", "system", "prompt", "reply"), markup)
    outcome = RelativeOutcome(log_return=-0.02, return_z=-1, rank=-0.3)
    about = {"id": 1, "kind": "episode", "layer": "long", "time": START, "known_at": START, "importance": 1}
    answer("reasoning", "skill", board)
    answer(
        "reasoning", "bands", lambda points: [band_of(*each, 4 * HOUR, 4, points) for each in cards.items()]
    )
    answer("reasoning", "head_to_head", lambda name, other: head_to_head(cards[name], cards[other], 6))
    answer("reasoning", "forecasts", Page(items=[made]))
    answer("reasoning", "forecast", made)
    answer("reasoning", "forecast_exchanges", [Exchange(**texts, round=1, names={}, memory_ids=[], fault="")])
    answer("memory", "lookup", [Memory(**about, text="", symbols=["ETHUSDT"], relative_outcome=outcome)])
    answer("feed", "panel", board.panel)
    return board
