"""Language models in the live forecast trial, against a stand-in."""

import asyncio
import json
import re
from contextlib import suppress

import numpy as np
import pytest

from remem.errors import Unavailable
from remem.llm.provider import estimate_tokens
from remem.llm.scores import read_scores
from remem.market.news import headline_item, sentiment_item
from remem.market.panel import Rounds
from remem.times import DAY, HOUR
from remem_reasoning.trial_models import TrialModels
from tests.reasoning.test_budgets import DAY_S, HOUR_S, FreeKey
from tests.support.servers import candidate, google_error, prompt_in
from tests.support.speakers import PACIFIC_MIDNIGHT, named_model

pytestmark = pytest.mark.slow

NOW, MODEL = PACIFIC_MIDNIGHT * 1000, "gemini-3.8-flash"
VARIANTS = {"trial.model_variants": True, "llm.daily_calls": 96}


def round_of(coins):
    """Each coin has moved further than the one before."""
    rounds = Rounds.empty(4 * HOUR, ["BTCUSDT", *(f"C{n:03}USDT" for n in range(1, coins))], [NOW])
    rounds.states[0], rounds.volatilities[0] = np.arange(coins)[:, None] / 10, 0.01
    return rounds


class InTrial(FreeKey):
    def __init__(self, *args):
        super().__init__(*args)
        self.trial = TrialModels(self.settings, self.models, self.embedder)

    async def round(self, coins=8, news=(), *, anonymous=True):
        recalled = np.full((1, coins), -0.012)
        spoken = await self.trial.speak(round_of(coins), recalled, news, anonymous=anonymous)
        return {each.entrant: each for each in spoken}


async def test_a_round_takes_one_call_whose_reasons_become_words(model, tmp_path):
    model.forecast = lambda body, name: (int(name[-1]) / 10, f"{name} lags asset_1")
    (spoken,) = (await InTrial(model, tmp_path).round()).values()
    assert (spoken.entrant, spoken.values["C002USDT"], len(model.chats)) == (MODEL, 0.3, 1)
    assert spoken.reasons["C002USDT"] == "C002USDT lags BTCUSDT"
    assert "asset_3 | +0.2 | +0.2 | +0.2 | +0.2 | +0.2 | 1.2 | 48.8\n" in spoken.exchanges[0].prompt
    assert (spoken.words.time, spoken.words.scores) == (NOW, spoken.values)
    embeddings = [*spoken.words.embeddings.values()]
    assert embeddings == [embeddings[0]] * 8, "the same words must not tell the coins apart"


async def test_a_prompt_shows_the_last_days_news_and_names_coins_only_on_the_real_market(model, tmp_path):
    stories = {"Stale": DAY, "Early": -1, "Bitcoin soars": 2 * HOUR, 'Fresh "talk"\n# Views': 0}
    news = [headline_item(text, "", NOW - age, []) for text, age in stories.items()]
    news += [sentiment_item(value, NOW - value * HOUR) for value in (10, 20)]
    bot = InTrial(model, tmp_path, {"llm.daily_calls": 100})
    hidden, named = [(await bot.round(8, news, anonymous=each))[MODEL].exchanges[0] for each in (True, False)]
    assert re.findall(r"^.* ago.*", hidden.prompt, re.M) == [
        '10 hours ago: "The Fear & Greed index stands at 10 of 100: extreme fear."',
        '2 hours ago, on asset_1: "asset_1 soars"',
        r'0 minutes ago: "Fresh \"talk\" # Views"',
    ]
    assert not re.search("USDT|2024", hidden.system + hidden.prompt)
    assert 'on BTCUSDT: "Bitcoin soars"' in named.prompt


@pytest.mark.parametrize(("tokens", "fewest", "most"), [(8000, 40, 40), (1500, 15, 25)])
async def test_of_a_large_panel_it_is_asked_about_those_that_stand_out(model, tmp_path, tokens, fewest, most):
    bot = InTrial(model, tmp_path, {"llm.max_prompt_tokens": tokens})
    news = [headline_item(f"Story {n} " * 40, "", NOW - n, []) for n in range(500)]
    spoken = (await bot.round(200, news))[MODEL]
    assert fewest <= (count := len(spoken.values)) <= most
    assert [*spoken.values] == round_of(200).symbols[-count:]
    assert estimate_tokens(spoken.exchanges[0].system, spoken.exchanges[0].prompt) <= tokens
    assert f"the {count} of the trial's 200 coins" in bot.trial.notes()[0]


@pytest.mark.parametrize(
    ("reply", "tries", "why"),
    [(candidate("Buy them all."), 2, "not in the form"), (google_error(403, "PERMISSION_DENIED"), 1, "403")],
)
async def test_a_bad_reply_is_a_missed_round_that_keeps_its_prompt(model, tmp_path, reply, tries, why):
    model.always, bot = reply, InTrial(model, tmp_path)
    spoken = (await bot.round())[MODEL]
    assert (spoken.values, spoken.words, len(spoken.exchanges)) == ({}, None, tries)
    assert "asset_8 |" in spoken.exchanges[-1].prompt
    assert why in spoken.exchanges[-1].fault
    assert why in bot.trial.faults()[0]
    model.always, bot.now = None, bot.now + 4 * HOUR_S
    assert (await bot.round())[MODEL].values
    assert bot.trial.faults() == []


async def test_a_replay_gives_up_on_a_late_reply_and_then_does_not_wait_again(model, tmp_path):
    bot = InTrial(model, tmp_path, {"exchange.lockstep": True, "llm.replay_wait_s": 1e-6})
    for _ in range(2):
        assert (await bot.round())[MODEL].failure == "it is too slow to reply; raise llm.replay_wait_s"
    assert bot.models.spending().today.calls == 1


async def a_busy_day(bot, model, failing_rounds=0):
    """Debates and notes take whatever they may. Answers whether each round had words, and the debates."""
    await bot.embedder.prepare(asyncio.Event())
    rounds, debates = [], 0
    for second in range(0, DAY_S, 1800):
        bot.now = PACIFIC_MIDNIGHT + second
        while bot.model.is_free:
            await bot.debate()
            debates += 1
        with suppress(Unavailable):
            await bot.embedder.embed([f"Note {second}"])
        if second % (4 * HOUR_S) == 0:
            model.script += [google_error(503, "UNAVAILABLE")] * (len(rounds) < failing_rounds)
            words = (await bot.round())[MODEL].words
            rounds.append(bool(words and len(words.embeddings) == 8))
    return rounds, debates


async def test_a_free_key_pays_for_every_round_and_its_embeddings_beside_the_debates(model, tmp_path):
    bot = InTrial(model, tmp_path, {"embedding.daily_calls": 24})
    assert await a_busy_day(bot, model) == ([True] * 6, 4)
    assert len(model.chats) == 18
    spent = "today's budget of 14 calls is spent (llm.daily_calls, of which the forecast trial keeps 6)"
    assert bot.model.status().reason == spent


async def test_debates_leave_the_dollars_that_the_days_last_round_may_cost(model, tmp_path):
    model.usage, values = {"cost": 0.05}, {"llm.provider": "openai", "llm.model": MODEL}
    await (bot := InTrial(model, tmp_path, values, PACIFIC_MIDNIGHT + 11 * HOUR_S)).debate(turns=25)
    assert len(model.chats) == 19
    bot.now += HOUR_S
    assert (await bot.round())[MODEL].values


async def test_retries_take_no_call_from_a_later_round(model, tmp_path):
    rounds, debates = await a_busy_day(InTrial(model, tmp_path), model, failing_rounds=5)
    assert (rounds, debates, len(model.chats)) == ([True] * 4 + [False, True], 3, 19)


@pytest.mark.parametrize("values", [{"trial.models": False}, {"market.panel": 0}])
async def test_without_a_trial_nothing_is_set_aside(model, tmp_path, values):
    bot = InTrial(model, tmp_path, values)
    assert bot.model.status().calls_left == 20
    assert bot.trial.faults() + bot.trial.notes() == []


async def test_the_variants_forget_debate_and_vote(model, tmp_path):
    def forecast(body, name):
        is_disputed = name == "asset_1" and "# Views" not in prompt_in(body)
        return (-1 if is_disputed and "You are Guardian" in json.dumps(body) else 1 / int(name[-1])), "Why."

    model.forecast = forecast
    spoken = await InTrial(model, tmp_path, VARIANTS).round()
    ends = ["", " without memory", " as Seeker", " as Analyst", " as Guardian", " vote"]
    assert [*spoken] == [MODEL + end for end in ends]
    assert [each.words is not None for each in spoken.values()] == [True] + [False] * 5
    forgetful = spoken[f"{MODEL} without memory"]
    assert not forgetful.reads_memory
    assert "recedents" not in forgetful.exchanges[0].system + forgetful.exchanges[0].prompt
    second = spoken[f"{MODEL} as Guardian"].exchanges[1]
    assert (second.round, second.names, len(model.chats)) == (2, {"BTCUSDT": "asset_1"}, 8)
    assert 'Seeker gave asset_1 +1: "Why."' in second.prompt
    assert [*spoken[f"{MODEL} vote"].values.values()] == [(3.5 - n) / 8 for n in range(8)]


async def test_characters_who_agree_are_asked_once(model, tmp_path):
    await InTrial(model, tmp_path, VARIANTS).round()
    assert len(model.chats) == 5


async def test_variants_that_the_budget_cannot_pay_for_are_left_out_with_the_way_out(model, tmp_path):
    bot = InTrial(model, tmp_path, VARIANTS | {"llm.daily_calls": 95})
    assert [*await bot.round()] == [MODEL]
    assert "Raise llm.daily_calls to 96" in bot.trial.faults()[0]


async def test_two_tables_of_one_model_stay_apart_and_only_the_first_is_embedded(model, tmp_path):
    values = named_model("hot", model) | {"llms.hot.model": MODEL, "llms.hot.temperature": 2}
    values |= named_model("unused", model) | {"portfolios.p.strategy": "debate", "portfolios.p.llm": "hot"}
    first, second = (await InTrial(model, tmp_path, values).round()).values()
    assert (first.entrant, second.entrant, second.words) == (MODEL, f"{MODEL} (hot)", None)
    assert first.version != second.version


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        (
            '{"scores": {"Asset 1": "-0,5", "asset_2": 1e-1}, "reasons": {"asset_1": "Up"}}',
            [-0.5, "Up", 0.1, ""],
        ),
        (
            '```json\n{"scores": {"asset_1": {"score": 1, "reason": "Up"}, "asset_2": 0,}}\n```',
            [1, "Up", 0, ""],
        ),
        ('{"scores": [{"asset": "asset_2", "score": 70, "reason": "Up"}]}', [70, "Up"]),
        ('{"answer": {"scores": {"asset_1": 1, "asset_9": 0}}}', [1, ""]),
        ('{"scores": {"asset_1": 1}} No, rather: {"scores": {"asset_2": 0}}', [0, ""]),
        ('{"scores": {"asset_1": 1, "asset_1": -1, "asset_2": true}}', []),
        ('{"scores": {"asset_1": 1e999, "asset_2": "NaN"}}', []),
        ('<think>{"scores": {"asset_1": 1}}', []),
        ('{"scores": {"asset_1": 1, "asset_2": 0.', []),
    ],
)
def test_whatever_has_a_clear_meaning_is_read_and_nothing_else(reply, read):
    assert [part for score in read_scores(reply, ["asset_1", "asset_2"]).values() for part in score] == read
