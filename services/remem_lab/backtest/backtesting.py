"""One backtest, from candles to its result."""

import copy
import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeAlias

from remem.contracts.memory import Note
from remem.debate.panels import Panel
from remem.debate.speakers import Speaker
from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.timescale import Timescale
from remem.market.universe import monthly_universe
from remem.policy import Policy
from remem.policy.rl.agent import Agent
from remem.policy.slow.history import SlowHistory
from remem.policy.training.refits import for_period
from remem.progress import Report, silent
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.settings.trading import RiskSettings
from remem.strategies.base import Strategy, configured, parameters_of
from remem.strategies.catalog import StrategySource
from remem.strategies.debate import DebateStrategy
from remem.strategies.function import ExposureFunction, FunctionStrategy
from remem.strategies.hold import Hold
from remem.strategies.rl import Rl
from remem.strategies.signals import SignalStrategy
from remem_lab.backtest import periods
from remem_lab.backtest.caveats import slow_side_warnings, warnings_on
from remem_lab.backtest.listings import Universe
from remem_lab.backtest.own_debate import simulate_debate
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.replay import HistoricalReplay, Listener
from remem_lab.backtest.result import Result
from remem_lab.backtest.run import Run
from remem_lab.backtest.simulation import Simulation
from remem_lab.rl.describing import agent_warnings
from remem_lab.rl.training import train_agent, training_start

TRAINING_SHARE = 0.6

AnyStrategy: TypeAlias = (
    str | os.PathLike[str] | StrategySource | Strategy | type[Strategy] | ExposureFunction
)
"""A built-in one's name, a file, a class, an instance or a function."""


def train(market: Sequence[Candles], replay: HistoricalReplay) -> Policy:
    """With the fit of the slow network that the live bot would have at the end of `market`."""
    fast, days = _train_fast(market, replay), SlowHistory(replay.settings.slow, market, replay.history)
    return replace(fast, slow=for_period(days, fast.card.end, fast.card.end, replay.settings, replay.report))


def _train_fast(market: Sequence[Candles], replay: HistoricalReplay) -> Policy:
    from remem.policy.training.trainer import train_on  # torch is slow to import, and the baselines need none

    recent = periods.between(market, periods.training_start(market, replay.settings.training))
    frames = [FeatureFrame.of(candles) for candles in recent]
    days = [*daily_bars(market, replay.history).values()]
    return train_on(replace(replay, history=days).run(frames), replay.settings, replay.report)


def hold(data: PastMarket, settings: Settings) -> Run:
    """Everything, in equal parts, whatever the user's limits."""
    unlimited = settings.model_copy(update={"risk": RiskSettings()})
    return Simulation(Hold(), data, Hold()._trading_rules(unlimited, {})).finish()


@dataclass(frozen=True)
class Backtest:
    settings: Settings
    strategy: AnyStrategy = "hybrid"
    policy: Policy | None = None
    start: int | None = None
    end: int | None = None
    quantity: Decimal | None = None
    """For `sma`: short for its parameter of that name."""
    notes: Sequence[Note] = ()
    speaker: Speaker | None = None
    report: Report = silent
    params: Mapping[str, object] = field(default_factory=dict)
    own_limits: Mapping[str, object] = field(default_factory=dict)
    """The keys of [risk] that were set for this strategy alone, which even `hold` and `sma` obey."""
    history: Sequence[Candles] = ()
    """Daily bars of any symbol and date. Those of symbols outside the market are only learnt from."""
    agent: Agent | None = None
    """For `rl`, as `policy` is for `hybrid`."""
    llm: str = ""
    """The name of the model that is to speak. `remem_lab.llm.with_model` makes the `speaker` of it."""
    listener: Listener | None = None

    @classmethod
    def of_portfolio(cls, settings: Settings, name: str) -> Self:
        """As that portfolio of the settings trades live."""
        if (portfolio := settings.running_portfolios.get(name)) is None:
            raise UserError(
                f"There is no portfolio {name!r}. Choose among {', '.join(settings.running_portfolios)}."
            )
        return cls(
            settings.of_portfolio(name),
            portfolio.strategy,
            params=portfolio.params,
            own_limits=portfolio.risk,
            llm=Panel.of_portfolio(name, settings).llm,
        )

    def changed(self, values: Mapping[str, object]) -> Self:
        """A key with a dot is a setting, and one without is a parameter."""
        dotted = {key: value for key, value in values.items() if "." in key}
        limits = {
            key.removeprefix("risk."): value for key, value in dotted.items() if key.startswith("risk.")
        }
        return replace(
            self,
            settings=with_overrides(self.settings, dotted) if dotted else self.settings,
            params={**self.params, **{key: value for key, value in values.items() if key not in dotted}},
            own_limits={**self.own_limits, **limits},
        )

    def with_model(self, path: Path | None, interval: int) -> Self:
        """Each strategy that takes a checkpoint has its own kind. The others ignore it."""
        if isinstance(self.built, Rl) and (path := path or self.built.model):
            return replace(self, agent=Agent.load(path.expanduser(), interval))
        if path and self.needs_policy:
            return replace(self, policy=Policy.load(path, Timescale(interval), self.settings.prior))
        return self

    def by_rules(self) -> Self:
        return replace(self, llm="", speaker=None, listener=None)

    def __getstate__(self) -> dict[str, object]:
        """A worker has no module for a class from a user's file, so it builds the strategy itself."""
        return {name: value for name, value in vars(self).items() if name != "built"}

    @cached_property
    def source(self) -> StrategySource | None:
        """None for a strategy that was given as a Python object."""
        if isinstance(self.strategy, str | os.PathLike):
            return StrategySource.find(os.fspath(self.strategy))
        return self.strategy if isinstance(self.strategy, StrategySource) else None

    @cached_property
    def built(self) -> Strategy:
        """With its parameters. This runs a user's file."""
        params = dict(self.params) | ({"quantity": self.quantity} if self.quantity else {})
        return self.source.build(params) if self.source else _from_object(self.strategy, params)

    @property
    def name(self) -> str:
        if self.source:
            return self.source.name
        named = type(self.strategy) if isinstance(self.strategy, Strategy) else self.strategy
        return getattr(named, "__name__", "own")

    @property
    def needs_policy(self) -> bool:
        return isinstance(self.built, SignalStrategy) and self.built.needs_policy

    @property
    def takes_a_model(self) -> bool:
        return self.needs_policy or isinstance(self.built, Rl)

    @property
    def model(self) -> Policy | Agent | None:
        """The checkpoint that it was given, if it takes one."""
        return self.policy if self.needs_policy else self.agent

    @property
    def trains_an_agent(self) -> bool:
        return isinstance(self.built, Rl) and not (self.agent or self.built.model)

    @property
    def trains(self) -> bool:
        return self.trains_an_agent or (self.needs_policy and self.policy is None)

    @property
    def may_read_memory(self) -> bool:
        """Or the debate. A user's class may, whatever it turns out to do."""
        has_own_debate = isinstance(self.built, DebateStrategy)
        return self.takes_a_model or has_own_debate or not isinstance(self.built, SignalStrategy)

    def run(self, market: Sequence[Candles]) -> Result:
        return self.run_on(self.prepare(market))

    def prepare(self, market: Sequence[Candles]) -> PastMarket:
        """All that the parameters and the limits do not change, with a policy if it needs one."""
        market = periods.checked(market, self.end)
        start = self.first_open(market)
        if not any(candles.open_time[-1] >= start for candles in market):
            raise UserError(f"No bar opens between --from and --to. {periods.span_of(market)}")
        replay = partial(self.replay().run, start=start, every_bar_from=start)
        days = self.slow_history(market)
        data = PastMarket(market, start, replay, days, notes=self.notes, universe=self.universe(market, days))
        if not self.needs_policy:
            return data
        if self.policy:
            return data.with_policy(self.policy)
        fast = _train_fast(_before(market, start), self.by_rules().replay())
        slow = for_period(days, start, int(data.grid.times[-1]), self.settings, self.report)
        return data.with_policy(replace(fast, slow=slow))

    def replay(self) -> HistoricalReplay:
        if self.llm and not self.speaker:
            raise UserError(
                f"The model {self.llm} runs this portfolio, and the rules do not speak in its name. "
                "Test it with `remem backtest` or `remem evaluate`."
            )
        return HistoricalReplay(
            self.settings,
            self.notes,
            self.speaker,
            report=self.report,
            history=self.history,
            listener=self.listener,
        )

    def slow_history(self, market: Sequence[Candles]) -> SlowHistory:
        return SlowHistory(self.settings.slow, market, periods.between(self.history, end=self.end))

    def universe(self, market: Sequence[Candles], days: SlowHistory) -> Universe | None:
        """Each month's most traded of `market`, if `market.universe` asks for that."""
        if not (size := self.settings.market.universe):
            return None
        chosen = monthly_universe(
            {c.symbol: days.daily[c.symbol] for c in market if c.symbol in days.daily}, size
        )
        if not any(symbols for _, symbols in chosen):
            raise UserError(
                "market.universe chooses among pairs with 60 days of bars at the start of a month, and there "
                "are none. Give their daily bars with --history, or set market.universe = 0."
            )
        return chosen

    def run_on(self, data: PastMarket) -> Result:
        strategy = self._ready_for(data)
        run, policy = self.simulate(data, strategy), data.policy() if self.needs_policy else None
        held, params = partial(hold, data, self.settings), parameters_of(self.built)
        agent = strategy.agent if isinstance(strategy, Rl) else None
        warnings = [*warnings_on(run, policy or agent), *slow_side_warnings(self.built, data)]
        warnings += agent_warnings(agent, run, data) if agent else ()
        return Result(
            self.name,
            params,
            run,
            held,
            self.settings,
            policy,
            warnings,
            {"notes": len(self.notes)},
            agent=agent,
        )

    def simulate(self, data: PastMarket, strategy: Strategy | None = None) -> Run:
        rules = self.built._trading_rules(self.settings, self.own_limits)
        if isinstance(self.built, DebateStrategy):
            return simulate_debate(self.built, data, rules, self.replay())
        timeout_s = (
            None if isinstance(self.built, SignalStrategy) else self.settings.executor.strategy_timeout_s
        )
        return Simulation(strategy or self._ready_for(data), data, rules).finish(self.report, timeout_s)

    def train_agent(self, market: Sequence[Candles]) -> Agent:
        """For `rl`, under the costs and limits that it is to trade with."""
        if not isinstance(self.built, Rl):
            raise TypeError(f"{self.name} has no agent")
        days = list(self.slow_history(market).daily.values())  # whole, though training may cut the market
        replay = HistoricalReplay(self.settings, self.notes, self.speaker, report=self.report, history=days)
        return train_agent(
            self.built, market, replay, self.built._trading_rules(self.settings, self.own_limits)
        )

    def _ready_for(self, data: PastMarket) -> Strategy:
        """Unlike a policy, an agent depends on the parameters and limits, so `prepare` cannot train it."""
        if not isinstance(self.built, Rl):
            return self.built
        if self.agent:
            return self.built.with_agent(self.agent, self.settings)
        if self.built.model:
            return self.built.loaded(self.settings, data.grid.interval)
        earlier = _before(data.grid.market, int(data.grid.times[0]) - data.grid.interval)
        return self.built.with_agent(self.train_agent(earlier), self.settings)

    def first_debated(self, market: Sequence[Candles]) -> int:
        """From when `speaker` is asked. An agent learns from its words, and a policy from the rules'."""
        start = self.first_open(market)
        return training_start(_before(market, start)) if self.trains_an_agent else start

    def first_open(self, market: Sequence[Candles]) -> int:
        if self.start is not None:
            return self.start
        if self.trains:
            return periods.cut_at(market, TRAINING_SHARE)
        return min(int(candles.open_time[0]) for candles in market)


def _from_object(given: object, params: Mapping[str, object]) -> Strategy:
    if inspect.isclass(given) and issubclass(given, Strategy):
        return configured(given(), params)
    if isinstance(given, Strategy):
        return configured(copy.copy(given), params)
    if callable(given):
        return configured(FunctionStrategy(given), params)
    raise UserError(
        f"{given!r} is no strategy. Give a built-in one's name, a .py file, a class or a function."
    )


def _before(market: Sequence[Candles], start: int) -> list[Candles]:
    if earlier := periods.between(market, end=start):
        return earlier
    raise UserError(
        "There are no bars before --from to train on. Give a later --from, or a --model. "
        f"{periods.span_of(market)}"
    )
