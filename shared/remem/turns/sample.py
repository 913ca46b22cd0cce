"""A made-up turn, to try a model on, and to reckon what a portfolio would cost a day."""

from dataclasses import replace

import numpy as np

from remem.contracts.common import Message
from remem.contracts.executor import Holdings, MarginStatus
from remem.debate.forums import Forum, llm_named
from remem.debate.speakers import Case, Turn
from remem.llm.prompts import MOST_SYMBOLS, TRIES
from remem.llm.provider import Request, estimate_tokens
from remem.llm.sample import NOW, sample_briefing, sample_standpoint, sample_topic
from remem.llm.speaker import Voice, broker_of
from remem.market.funding import BASE_RATE
from remem.market.panel import FEWEST_COINS, PANEL_FEATURES, PanelScale, Rounds
from remem.market.timescale import Timescale
from remem.money import ZERO, to_decimal
from remem.settings import Settings
from remem.settings.trading import BrokerSettings
from remem.times import DAY
from remem.turns.scenes import BeginningRound, Scene
from remem.turns.speaker import ModelVoice

SAMPLE_HOLDINGS = Holdings(
    time=NOW, net_return=0, drawdown=0, weights={}, entry_prices={}, equity=1e4, cash=1e4
)
_REPLY_TOKENS, _TOKENS_AN_ASSET, _TOKENS_A_SCORE = 60, 70, 10
"""Roughly, and without any thinking."""


class DailyCost(Message):
    """Of one portfolio's model, in a day of the real market."""

    calls: float
    usd: float
    """If every reply can be used, and the model does not think at length."""
    most_usd: float
    """If every reply is as long as it may be and is asked for twice, or else its part of the budget."""
    text: str


def sample_scene(timescale: Timescale, assets: int = 2, coins: int = 0) -> Scene:
    symbols = [f"DEMO{number:02}USDT" for number in range(max(assets, coins))]
    cases = [Case(replace(sample_topic(), symbol=symbol), sample_briefing()) for symbol in symbols[:assets]]
    if coins < FEWEST_COINS:
        return Scene(NOW, timescale, cases)
    ones, length = np.ones((1, coins)), PanelScale(timescale.interval).round
    states = np.sin(np.arange(coins * len(PANEL_FEATURES))).reshape(1, coins, -1)
    round = Rounds(length, symbols[:coins], np.array([NOW]), states, ones, ones * np.nan, ones * np.nan)
    return Scene(NOW, timescale, cases, BeginningRound(round, ones / 100))


def sample_holdings(scene: Scene, broker: BrokerSettings) -> Holdings:
    """A fresh account on that broker's venue."""
    if not broker.is_margin:
        return SAMPLE_HOLDINGS
    margin = MarginStatus(
        leverage=0,
        max_leverage=broker.max_leverage,
        free=to_decimal(SAMPLE_HOLDINGS.equity),
        maintenance=ZERO,
        liquidation_distance=None,
        liquidations=0,
    )
    rates = {case.topic.symbol: BASE_RATE for case in scene.cases}
    return SAMPLE_HOLDINGS.model_copy(update={"margin": margin, "funding_rates": rates})


async def daily_cost(forum: Forum, settings: Settings, sharers: int) -> DailyCost:
    """`sharers` split the model's budget, this one among them. Raises `UserError` if no prompt fits."""
    llm, scale, market = llm_named(forum.llm, settings), settings.timescale, settings.market
    assets = min(market.universe or len(market.symbols), MOST_SYMBOLS)
    calls, most_rounds = DAY / forum.cadence(settings.debate, scale).period, 1
    scene, scores = sample_scene(scale, assets, market.panel), 0
    if forum.instructions is None:
        request = _first_request(forum, settings, scene)
        calls, most_rounds = calls * len(settings.debate.characters), 1 + settings.debate.second_round
    else:
        holdings = sample_holdings(scene, broker_of(forum, settings))
        question = await ModelVoice(forum, settings, scale).question(scene, holdings, ())
        request, scores = question.prompt.request, len(question.coins)
    reply = min(_REPLY_TOKENS + assets * _TOKENS_AN_ASSET + scores * _TOKENS_A_SCORE, llm.max_output_tokens)
    usd = calls * llm.cost_usd(estimate_tokens(request.system, request.prompt), reply)
    most = calls * most_rounds * TRIES * llm.cost_usd(llm.max_prompt_tokens, llm.max_output_tokens)
    most_usd, sentences = min(most, llm.daily_usd / sharers), []
    if most:
        sentences.append(
            f"About {calls:,.4g} calls and ${min(usd, most_usd):,.2f} a day, and at most ${most_usd:,.2f}."
        )
    else:
        sentences.append(f"About {calls:,.4g} calls a day, at no cost.")
    if llm.assumes_prices:
        sentences.append("That is at assumed prices: give the model's own for a true figure.")
    budget = f"The model's budget of {llm.call_limit:,} calls and ${llm.daily_usd:g} a day"
    if sharers > 1:
        sentences.append(f"{budget} would be split {sharers} ways, which leaves less for its other uses.")
        budget = "Its part"
    if calls > llm.call_limit / sharers or usd > llm.daily_usd / sharers:
        sentences.append(f"{budget} does not cover that, so it would skip some turns.")
    if forum.instructions is None and settings.trial.models:
        sentences.append("A model that debates is also asked once in each round of the forecast trial.")
    return DailyCost(calls=calls, usd=min(usd, most_usd), most_usd=most_usd, text=" ".join(sentences))


def _first_request(forum: Forum, settings: Settings, scene: Scene) -> Request:
    standpoint = sample_standpoint(scene.timescale, in_charge=True)
    turn = Turn(settings.debate.characters[0], "", 1.0, NOW, 1, scene.cases, (), standpoint)
    return Voice(forum, settings, scene.timescale).prompt_for(turn).request
