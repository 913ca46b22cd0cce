"""The ReMem paper's agent: Buy, Sell or Hold on every bar, with no cost gate."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from remem.market.candles import Floats, Ints
from remem.policy import in_force
from remem.policy.network import softmax
from remem.policy.rl.agent import Action, Agent, sample
from remem.policy.rl.observations import Observations, observe
from remem.settings import Settings
from remem.strategies.aims import Explanation
from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import AgentRecipe, Traits


class Rl(SignalStrategy):
    _traits = Traits(band="never", may_read_memory=True)
    _changes_in_full = True

    model: Path | None = None
    """A checkpoint from `remem train --strategy rl`. Without one, a backtest trains an agent first."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """Of its training and its actions. None: `training.seed`."""
    steps: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """How many bars PPO steps through. None: as many as suit the data and take a few minutes at most."""
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """PPO's discount for each bar. Higher credits an action with more bars, and with more of their noise."""

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        seen, logits, actions = _draw(context, symbol, rows)
        # It forecasts no return. Only the sign of its edge is read, as the side that it favours.
        side = np.sign(logits[:, Action.BUY] - logits[:, Action.SELL])
        exposures = np.where(seen.ready, actions == Action.BUY, np.nan)
        return Signals(exposures, acts=actions != Action.HOLD, edge_bps=side)

    def explain(self, context: StrategyContext, symbol: str, row: slice) -> Explanation:
        data, agent = context.data, _agent_of(context)
        _, logits, (drawn,) = _draw(context, symbol, row)
        known, probabilities = data.advice(symbol), softmax(logits)[0]
        advice = known[index] if (index := in_force(known, data.close_times(symbol, row))[0]) >= 0 else None
        masked = {
            "memory": np.isnan(data.recall(symbol, row)[0, 0]),
            "strategy": advice is None,
            "embedding": advice is not None and not agent.card.embedder.made(advice),
        }
        return Explanation(
            missing=[name for name, absent in masked.items() if absent],
            debate_id=advice.debate_id if advice else None,
            checkpoint=agent.name,
            note=f"The agent drew {Action(drawn).name.title()}",
            numbers={f"p_{each.name.lower()}": round(float(probabilities[each]), 4) for each in Action},
        )

    def _agent_recipe(self, settings: Settings) -> AgentRecipe:
        seed = settings.training.seed if self.seed is None else self.seed
        return AgentRecipe(self.model and self.model.expanduser(), seed, self.steps, self.gamma)


def _agent_of(context: StrategyContext) -> Agent:
    if context.supplies.agent is None:
        raise RuntimeError("rl was started without its agent")
    return context.supplies.agent


def _draw(context: StrategyContext, symbol: str, rows: slice) -> tuple[Observations, Floats, Ints]:
    """What the agent sees on those bars, its logits, and the actions drawn from them."""
    data, agent = context.data, _agent_of(context)
    states, recall = data.states(symbol, rows), data.recall(symbol, rows)
    seen = observe(data.candles(symbol), rows, states, recall, data.advice(symbol), agent.card.embedder)
    logits = agent.logits(seen)
    return (
        seen,
        logits,
        sample(softmax(logits), context.supplies.seed, symbol, data.close_times(symbol, rows)),
    )
