"""The engine as a Gymnasium environment. `docs/rl.md` describes it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from remem.contracts.memory import RECALL_FEATURES
from remem.engine import Engine
from remem.errors import UserError
from remem.market.funding import Funding
from remem.policy.history import PolicyInputs
from remem.policy.rl.agent import Action
from remem.policy.rl.observations import LIMIT, STATE_FEATURES, EmbeddingSpace, observe
from remem.policy.slow.history import SlowHistory
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Prices
from remem.portfolio.targets import Allocation
from remem.settings.slow import SlowSettings
from remem.strategies.context import TradingRules
from remem.strategies.relay import Relay, RelayedAnswer
from remem_lab.backtest.past_market import PastMarket

Observation = dict[str, NDArray[np.float32]]

_LEFT_AFTER_RUIN = 0.001
"""What a return of -100% is rewarded as, since it has no logarithm."""


class SymbolHistory:
    """One symbol's bars and what is seen after each. Any number of environments can share it."""

    def __init__(
        self,
        inputs: PolicyInputs,
        start: int,
        embedder: EmbeddingSpace,
        funding: Mapping[str, Funding] | None,
    ) -> None:
        self.candles, frame = inputs.frame.candles, inputs.frame
        no_days = SlowHistory(SlowSettings(), [], [])  # the agent hears of them only through the debate
        self.market = PastMarket.of_inputs([inputs], start, no_days, universe=None, funding=funding)
        self.seen = observe(
            self.candles, slice(0, len(frame)), frame.states, inputs.recall, inputs.advice, embedder
        )
        self.starts = _rows_to_act_on(inputs, start)


class Episodes:
    """All that episodes are drawn from: the bars that open at or after `start`."""

    def __init__(
        self, inputs: Sequence[PolicyInputs], start: int, funding: Mapping[str, Funding] | None = None
    ) -> None:
        """`funding` is what is on record, and None on spot."""
        self.embedder = EmbeddingSpace.commonest(advice for each in inputs for advice in each.advice)
        usable = [each for each in inputs if len(_rows_to_act_on(each, start))]
        self.symbols = {
            each.frame.symbol: SymbolHistory(each, start, self.embedder, funding) for each in usable
        }
        self.bars = sum(len(each.starts) for each in self.symbols.values())
        if not self.bars:
            raise UserError("There are too few bars for a market state and a step after it. Give more data.")

    def __deepcopy__(self, memo: object) -> Self:
        """Gymnasium copies an environment's arguments for each wrapper, and these never change."""
        return self


class TradingEnv(gymnasium.Env[Observation, np.int64]):
    """An episode trades one symbol from fresh cash. An action fills at the next open, with its costs."""

    def __init__(self, episodes: Episodes, rules: TradingRules, episode_bars: int | None = None) -> None:
        """With `episode_bars`, an episode starts on a random bar. Without, it runs through them all."""
        if episode_bars is not None and episode_bars < 1:
            raise UserError(
                f"episode_bars cannot be {episode_bars}. Give 1 or more, or None for all the bars."
            )
        self._episodes, self._rules, self._episode_bars = episodes, rules, episode_bars
        self.action_space = spaces.Discrete(len(Action))
        self.observation_space = spaces.Dict(  # type: ignore[assignment]  # its stubs lose the value type
            state=spaces.Box(-LIMIT, LIMIT, (len(STATE_FEATURES),)),
            memory=spaces.Box(-LIMIT, LIMIT, (len(RECALL_FEATURES),)),
            embedding=spaces.Box(-1, 1, (episodes.embedder.width,)),
            position=spaces.Box(0, 1, (1,)),
        )
        arguments = {"episodes": episodes, "rules": rules, "episode_bars": episode_bars}
        self.spec = EnvSpec("ReMemTrader-v0", f"{__name__}:TradingEnv", kwargs=arguments)
        self._row = self._last_row = 0

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may name the "symbol". Otherwise each is drawn as often as it has bars."""
        super().reset(seed=seed)
        self._history = history = self._choose((options or {}).get("symbol"))
        self._row, self._last_row = int(history.starts[0]), len(history.candles) - 1
        if self._episode_bars:
            with_room = history.starts.searchsorted(self._last_row - self._episode_bars, "right")
            self._row = int(history.starts[self.np_random.integers(max(int(with_room), 1))])
            self._last_row = min(self._last_row, self._row + self._episode_bars)
        currency = history.market.listing(0).instruments[history.candles.symbol].quote
        state = PortfolioState.opened(
            currency, self._rules.broker.cash, is_margin=self._rules.broker.is_margin
        )
        self._relay = Relay()
        self._engine = Engine(self._relay, history.market, state, self._rules)
        self._look()
        return self._observation(), self._info()

    def step(self, action: np.int64 | int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The reward is equity's log return. Markets do not end, so only ruin terminates an episode."""
        if self._row >= self._last_row:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(
                f"{action!r} is no action. Give 0 (Hold), 1 (Buy) or 2 (Sell)."
            )
        equity_before, (time, bars) = self._books.equity, self._bar
        self._relay.answer = RelayedAnswer(time, self._targets_for(Action(int(action))))
        self._engine.step(time, bars)
        self._row += 1
        self._look()
        reward = math.log(self._books.equity / equity_before or _LEFT_AFTER_RUIN)
        is_truncated, is_ruined = self._row == self._last_row, self._books.is_wiped_out
        if is_ruined:
            self._last_row = self._row
        return self._observation(), reward, is_ruined, is_truncated, self._info()

    def _choose(self, symbol: str | None) -> SymbolHistory:
        symbols = self._episodes.symbols
        if symbol is None:
            shares = [len(each.starts) / self._episodes.bars for each in symbols.values()]
            symbol = str(self.np_random.choice(list(symbols), p=shares))
        if symbol not in symbols:
            raise UserError(f"There are no bars of {symbol!r} to trade. Choose among {', '.join(symbols)}.")
        return symbols[symbol]

    def _targets_for(self, action: Action) -> Allocation | None:
        """Buy leaves a position that is held as it is."""
        if action == Action.HOLD or not self._history.seen.ready[self._row]:
            return None
        symbol = self._history.candles.symbol
        return Allocation({symbol: self._books.weights()[symbol] or 1.0} if action == Action.BUY else {})

    def _look(self) -> None:
        """The agent must see what the bar does to its books before it answers, and so before the step."""
        candles, row = self._history.candles, self._row
        bar = Prices(
            candles.symbol,
            candles.open.item(row),
            candles.high.item(row),
            candles.low.item(row),
            candles.close.item(row),
        )
        self._bar = candles.open_time.item(row) + candles.interval, [bar]
        self._books = self._engine.preview(*self._bar).state

    def _observation(self) -> Observation:
        seen, row, books = self._history.seen, self._row, self._books
        return {
            "state": seen.state[row].astype(np.float32),
            "memory": seen.memory[row].astype(np.float32),
            "embedding": seen.embeddings[seen.verdict[row]].astype(np.float32),
            # Funding is paid with borrowed cash, which takes a full position a little past 1.
            "position": np.array([min(books.weight_of(books.invested), 1)], np.float32),
        }

    def _info(self) -> dict[str, Any]:
        books = self._books
        return {
            "symbol": self._history.candles.symbol,
            "time": books.time,
            "equity": books.equity,
            "costs": float(books.costs),
            "fills": books.fills,
        }


def _rows_to_act_on(inputs: PolicyInputs, start: int) -> NDArray[np.intp]:
    """The last bar has no next open to fill at."""
    return np.flatnonzero((inputs.frame.ready & (inputs.frame.candles.open_time >= start))[:-1])
