"""A market in which only the words of a stand-in language model tell what comes next."""

import json
import re

import numpy as np

from remem.llm.provider import Reply
from remem.settings import Settings
from remem.times import DAY, HOUR
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.replay import HistoricalReplay, run_to_end
from remem_lab.llm.trial_run import TrialRun
from tests.support.markets import START
from tests.support.ranked_markets import coins

_TELLING = {
    1: ("whales accumulating", "quiet inflows", "supply tightening"),
    -1: ("insiders distributing", "steady outflows", "unlocks looming"),
}
_FILLER = re.findall(
    r"\w+",
    "volume looks ordinary today while traders watch range support resistance chart momentum mixed session "
    "price near average little changed sentiment unclear liquidity thin funding flat spread tight small",
)


class Gossip:
    """A `Chat` whose scores are noise. Among six words of filler, each reason has two on the coin's drift."""

    def __init__(self, sides, seed):
        self._sides, self._random = iter(sides), np.random.default_rng([seed, 2])

    async def ask(self, request, attempt, spent):
        names, random = request.schema["properties"]["scores"]["required"], self._random
        reasons = {
            name: " ".join(random.permutation([*random.choice(_FILLER, 6), random.choice(_TELLING[side])]))
            for name, side in zip(names, next(self._sides), strict=True)
        }
        scores = {name: round(random.uniform(-1, 1), 2) for name in names}
        return Reply(json.dumps({"reasons": reasons, "scores": scores}), request.model, 0, 0)


def planted_words(drift, *, count, days, seed=0, history_days=30, embedder="hashing"):
    """A backtest of `hybrid` at the default fees, and its market.

    In each round each coin drifts up or down by `drift` of its own deviations, as a fresh toss decides.
    """
    rounds, first = (history_days + days) * 6, history_days * 6 + 1
    sides = np.random.default_rng([seed, 1]).choice([-1, 1], (rounds + 1, count))
    drifts = iter(drift * sides)
    market = coins(count, 4 * rounds, seed, effect=lambda last: next(drifts))

    def ask_model(trial):
        async def ask():
            assert trial.rounds.times[0] == START + first * 4 * HOUR
            vectors = await HistoricalReplay(plan.settings).prepared_vectors()
            return await TrialRun("default", plan.settings, HOUR, ()).ask(
                trial, Gossip(sides[first:], seed), vectors
            )

        return run_to_end(ask())

    plan = Backtest(Settings(), start=START + history_days * DAY, ask_model=ask_model)
    plan = plan.changed({"embedding.provider": embedder, "llm.model": "gossip"})
    return plan, market


def with_and_without_the_embedding(plan, market):
    data = plan.prepare(market)
    return [plan.changed({"embedding": shown}).run_on(data).summary for shown in (True, False)]
