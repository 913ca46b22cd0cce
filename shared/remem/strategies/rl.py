"""The ReMem paper's agent: Buy, Sell or Hold on every bar, with no cost gate."""

import copy
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from remem.errors import UserError
from remem.market.candles import Floats
from remem.policy import in_force
from remem.policy.network import softmax
from remem.policy.rl.agent import Action, Agent, sample
from remem.policy.rl.observations import Observations, observe
from remem.portfolio.gate import KEEP
from remem.settings import Settings
from remem.strategies.data import MarketData
from remem.strategies.signals import BuyAndHoldStrategy, Explanation, signal_rows

EXPOSURES = np.array([{Action.HOLD: KEEP, Action.BUY: 1.0, Action.SELL: 0.0}[action] for action in Action])
"""What each `Action` asks for."""


class Rl(BuyAndHoldStrategy):
    model: Path | None = None
    """A checkpoint from `remem train --strategy rl`. Without one, a backtest trains an agent first."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """Of its training and its actions. None: `training.seed`."""
    steps: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """How many bars PPO steps through. None: as many as suit the data and take a few minutes at most."""
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.8
    """PPO's discount for each bar. Higher credits an action with more bars, and with more of their noise."""

    _agent: Agent
    _seed: int

    def seed_under(self, settings: Settings) -> int:
        return settings.training.seed if self.seed is None else self.seed

    def with_agent(self, agent: Agent, settings: Settings) -> Self:
        """It can trade only in this form."""
        acting = copy.copy(self)
        acting._agent, acting._seed = agent, self.seed_under(settings)
        return acting

    def loaded(self, settings: Settings, interval: int) -> Self:
        if self.model is None:
            raise UserError(
                "rl needs a checkpoint, since the live bot never trains it. Make one with `remem train "
                '--strategy rl`, and name it in the portfolio: params = { model = "agent.safetensors" }.'
            )
        return self.with_agent(Agent.load(self.model.expanduser(), interval), settings)

    @property
    def agent(self) -> Agent:
        return self._agent

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        seen = self._observe(data, symbol, rows)
        logits = self._agent.logits(seen)
        actions = sample(softmax(logits), self._seed, symbol, data.close_times(symbol, rows))
        # It forecasts no return. Only the sign of its edge is read, as the side that it favours.
        side = np.sign(logits[:, Action.BUY] - logits[:, Action.SELL])
        return signal_rows(np.where(seen.ready, EXPOSURES[actions], np.nan), edge_bps=side)

    def explain(self, data: MarketData, symbol: str, row: slice) -> Explanation:
        time, known = data.close_times(symbol, row), data.advice(symbol)
        probabilities = softmax(self._agent.logits(self._observe(data, symbol, row)))
        drawn = Action(sample(probabilities, self._seed, symbol, time)[0])
        advice = known[index] if (index := in_force(known, time)[0]) >= 0 else None
        masked = {
            "memory": np.isnan(data.recall(symbol, row)[0, 0]),
            "strategy": advice is None,
            "embedding": advice is not None and not self._agent.card.embedder.made(advice),
        }
        return Explanation(
            missing=[name for name, absent in masked.items() if absent],
            debate_id=advice.debate_id if advice else None,
            checkpoint=self._agent.name,
            note=f"The agent drew {drawn.name.title()}",
            numbers={f"p_{each.name.lower()}": round(float(probabilities[0, each]), 4) for each in Action},
        )

    def _observe(self, data: MarketData, symbol: str, rows: slice) -> Observations:
        states, recall = data.states(symbol, rows), data.recall(symbol, rows)
        return observe(
            data.candles(symbol), rows, states, recall, data.advice(symbol), self._agent.card.embedder
        )
