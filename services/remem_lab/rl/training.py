"""Trains an agent on candles. The work is bounded, whatever their number."""

from collections.abc import Mapping, Sequence

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.funding import Funding
from remem.market.timescale import Timescale
from remem.policy.rl.agent import Agent
from remem.policy.rl.card import AgentCard
from remem.policy.rl.observations import STATE_FEATURES
from remem.strategies.context import TradingRules
from remem.strategies.traits import AgentRecipe
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.rl import require_extra

MOST_BARS = 200_000
MOST_MEMORY_STEPS = 8_000
"""Replaying memory costs by the step too, and on long bars a step is only two of them."""
MOST_STEPS, MOST_PASSES = 2**18, 20
_LOOKBACKS_TO_REMEMBER = 4
"""So much of what came before the training period fills memory."""


def train_agent(
    recipe: AgentRecipe,
    market: Sequence[Candles],
    replay: HistoricalReplay,
    rules: TradingRules,
    funding: Mapping[str, Funding] | None,
) -> Agent:
    require_extra("Training rl")
    from remem_lab.rl import ppo
    from remem_lab.rl.environment import Episodes

    scale, start = Timescale(market[0].interval), training_start(market)
    seed = recipe.seed
    remembered_from = start - scale.warm_up - _LOOKBACKS_TO_REMEMBER * scale.lookback
    frames = [
        FeatureFrame.of(each.between(remembered_from)) for each in market if each.open_time[-1] >= start
    ]
    inputs = replay.run(frames, start, every_bar_from=start)
    episodes = Episodes(inputs, start, funding)

    learner = ppo.make_learner(episodes, rules, recipe.gamma, seed)
    updates = ppo.learn(learner, recipe.steps or min(MOST_STEPS, MOST_PASSES * episodes.bars), replay.report)
    card = AgentCard(
        state_features=list(STATE_FEATURES),
        memory_features=list(RECALL_FEATURES),
        embedder=episodes.embedder,
        speakers=sorted({advice.speaker_kind for each in inputs for advice in each.advice}),
        interval=scale.interval,
        symbols=list(episodes.symbols),
        start=start,
        end=max(int(frame.known_at[-1]) for frame in frames),
        bars=episodes.bars,
        fee_bps=rules.broker.fee_bps,
        seed=seed,
        updates=updates,
    )
    return Agent(ppo.weights_of(learner), card)


def training_start(market: Sequence[Candles]) -> int:
    """From when the latest bars of all symbols together are within both bounds."""
    opens = np.sort(np.concatenate([candles.open_time[-MOST_BARS:] for candles in market]))[-MOST_BARS:]
    step = Timescale(market[0].interval).step
    steps = np.unique(opens // step)[-MOST_MEMORY_STEPS:]
    return max(int(opens[0]), int(steps[0]) * step)
