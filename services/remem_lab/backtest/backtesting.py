"""One backtest, from candles to its result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeAlias

from remem.contracts.memory import Note
from remem.debate.forums import llm_of
from remem.debate.speakers import Speaker
from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.funding import Funding
from remem.market.series import Series
from remem.market.timescale import Timescale
from remem.market.universe import monthly_universe
from remem.policy import Policy
from remem.policy.rl.agent import Agent
from remem.policy.slow.history import SlowHistory
from remem.policy.training.refits import for_period
from remem.progress import Report, silent
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.settings.reasoning import DEFAULT_LLM
from remem.settings.trading import RiskSettings
from remem.strategies.base import Strategy, hidden_streams, own_imports, parameters_of, rules_for, traits_of
from remem.strategies.catalog import StrategySource, from_object, name_of
from remem.strategies.context import NO_SUPPLIES, Supplies, TradingRules
from remem.strategies.function import ExposureFunction
from remem.strategies.hold import Hold
from remem.strategies.model import Model
from remem.strategies.traits import AgentRecipe
from remem.trial.past import AskModel
from remem.turns.speaker import TurnSpeaker
from remem_lab.backtest import periods
from remem_lab.backtest.caveats import warnings_on
from remem_lab.backtest.listings import Universe
from remem_lab.backtest.own_debate import simulate_debate, simulate_turns
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.replay import HistoricalReplay, Listener
from remem_lab.backtest.result import Result
from remem_lab.backtest.run import Run
from remem_lab.backtest.simulation import Simulation
from remem_lab.backtest.trial import TrialResult, open_trial
from remem_lab.reports.seriousness import most_serious_first
from remem_lab.rl.describing import agent_warnings
from remem_lab.rl.training import train_agent, training_start

TRAINING_SHARE = 0.6

AnyStrategy: TypeAlias = (
    str | os.PathLike[str] | StrategySource | Strategy | type[Strategy] | ExposureFunction
)
"""A built-in one's name, a file, a class, an instance or a function."""


def train(market: Sequence[Candles], replay: HistoricalReplay) -> Policy:
    """Train the fast network, and fit the slow one as the live bot would at the end of `market`."""
    fast, days = _train_fast(market, replay), SlowHistory(replay.settings.slow, market, replay.history)
    return replace(fast, slow=for_period(days, fast.card.end, fast.card.end, replay.settings, replay.report))


def _train_fast(market: Sequence[Candles], replay: HistoricalReplay) -> Policy:
    from remem.policy.training.trainer import train_on  # torch is slow to import, and the baselines need none

    recent = periods.between(market, periods.training_start(market, replay.settings.training))
    frames = [FeatureFrame.of(candles) for candles in recent]
    days = [*daily_bars(market, replay.history).values()]
    return train_on(replace(replay, history=days).run(frames), replay.settings, replay.report)


def testable_portfolios(settings: Settings) -> list[str]:
    """An outside agent has no past to test."""
    return [name for name, each in settings.running_portfolios.items() if each.strategy != "external"]


def hold(data: PastMarket, settings: Settings) -> Run:
    """Simulate buy-and-hold of every symbol in equal parts, ignoring the user's limits."""
    rules = rules_for(Hold(), settings.model_copy(update={"risk": RiskSettings()}))
    return Simulation(Hold(), data, rules).finish()


@dataclass(frozen=True)
class Backtest:
    settings: Settings
    strategy: AnyStrategy = "hybrid"
    policy: Policy | None = None
    start: int | None = None
    end: int | None = None
    notes: Sequence[Note] = ()
    speaker: Speaker | None = None
    report: Report = silent
    params: Mapping[str, object] = field(default_factory=dict)
    own_limits: Mapping[str, object] = field(default_factory=dict)
    """The keys of [risk] that were set for this strategy alone, which even a baseline obeys."""
    history: Sequence[Candles] = ()
    """Daily bars of any symbol and date. Those of symbols outside the market are only learnt from."""
    agent: Agent | None = None
    """For `rl`, as `policy` is for `hybrid`."""
    llm: str = ""
    """The name of the model that is to speak. `remem_lab.llm.with_model` makes the `speaker` of it."""
    listener: Listener | None = None
    ask_model: AskModel | None = None
    """Lets that model enter the forecast trial."""
    turn_speaker: TurnSpeaker | None = None
    """That model, for the strategy `model`."""
    watched: Sequence[Candles] = ()
    """The bars of `market.watch`, once `watching` has set them apart from the market."""
    series: Mapping[str, Series] = field(default_factory=dict)
    """The user's own, as `Sources` has read them."""
    funding: Mapping[str, Funding] = field(default_factory=dict)
    """The settlements that are on record, by symbol."""
    caveats: Sequence[str] = ()
    """Warnings about its files, which every result on them carries."""

    @classmethod
    def of_portfolio(cls, settings: Settings, name: str) -> Self:
        """A backtest with the strategy, parameters and limits of a portfolio in the settings."""
        if (portfolio := settings.running_portfolios.get(name)) is None:
            raise UserError(
                f"There is no portfolio {name!r}. Choose among {', '.join(settings.running_portfolios)}."
            )
        return cls(
            settings.of_portfolio(name),
            portfolio.strategy,
            params=portfolio.params,
            own_limits=settings.own_limits(name),
            llm=llm_of(name, settings),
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
        """Return a copy with the checkpoint loaded, as an agent or a policy, if the strategy takes one."""
        if self.agent_recipe and (path := path or self.agent_recipe.model):
            return replace(self, agent=Agent.load(path.expanduser(), interval))
        if path and self.needs_policy:
            return replace(self, policy=Policy.load(path, Timescale(interval), self.settings.prior))
        return self

    def by_rules(self) -> Self:
        return replace(self, llm="", speaker=None, listener=None, ask_model=None, turn_speaker=None)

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
        """The strategy, made with its parameters. This runs a user's file."""
        return self._new_instance()

    def _new_instance(self) -> Strategy:
        return self.source.build(self.params) if self.source else from_object(self.strategy, self.params)

    @property
    def rules(self) -> TradingRules:
        return rules_for(self.built, self.settings, self.own_limits)

    @property
    def venue_funding(self) -> Mapping[str, Funding] | None:
        """None on spot, where not even the base rate is charged."""
        return self.funding if self.settings.exchange.is_futures else None

    @property
    def agent_recipe(self) -> AgentRecipe | None:
        return self.built._agent_recipe(self.settings)

    @property
    def name(self) -> str:
        if self.source:
            return self.source.name
        return name_of(self.strategy)

    @property
    def needs_policy(self) -> bool:
        return traits_of(self.built).needs_policy

    @property
    def needs_a_language_model(self) -> bool:
        """No rules can stand in for it."""
        return isinstance(self.built, Model)

    @property
    def takes_a_model(self) -> bool:
        return self.needs_policy or self.agent_recipe is not None

    @property
    def model(self) -> Policy | Agent | None:
        """The checkpoint that it was given, if it takes one."""
        return self.policy if self.needs_policy else self.agent

    @property
    def trains_an_agent(self) -> bool:
        return self.agent_recipe is not None and not (self.agent or self.agent_recipe.model)

    @property
    def trains(self) -> bool:
        return self.trains_an_agent or (self.needs_policy and self.policy is None)

    @property
    def may_read_memory(self) -> bool:
        """Whether the strategy may read memory or the debate. True for every class of a user's."""
        return traits_of(self.built).may_read_memory

    def traded(self, market: Sequence[Candles]) -> list[Candles]:
        """The bars that open before `end`, in order of symbol, without the watched symbols."""
        market = periods.checked(market, self.end)
        symbols = set(self.settings.market.without_watched([candles.symbol for candles in market]))
        return [candles for candles in market if candles.symbol in symbols]

    def watching(self, market: Sequence[Candles]) -> Self:
        """Return a copy that keeps the watched symbols of `market`, so that it can be run on the others."""
        return replace(self, watched=self._watched_in(market))

    def _watched_in(self, market: Sequence[Candles]) -> list[Candles]:
        given = {candles.symbol: candles for candles in (*self.watched, *market)}
        return [given[name].between(end=self.end) for name in self.settings.market.watch if name in given]

    def run(self, market: Sequence[Candles]) -> Result:
        return self.run_on(self.prepare(market))

    def prepare(self, market: Sequence[Candles]) -> PastMarket:
        """Do the work that does not depend on parameters or limits, such as training a policy."""
        market, watched = self.traded(market), self._watched_in(market)
        start = self.first_open(market)
        if not any(candles.open_time[-1] >= start for candles in market):
            raise UserError(f"No bar opens between --from and --to. {periods.span_of(market)}")
        replay = partial(self.replay().run, start=start, every_bar_from=start)
        days = self.slow_history(market)
        universe = self.universe(market, days)
        data = PastMarket(
            market,
            start,
            replay,
            days,
            notes=self.notes,
            universe=universe,
            watched=watched,
            series=self.series,
            funding=self.venue_funding,
            open_trial=partial(
                open_trial, market, watched, start, universe, self.settings, self.report, self.ask_model
            ),
        )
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
        supplies, times = self._supplies_for(data), data.grid.times
        run, policy = self.simulate(data, supplies), data.policy() if self.needs_policy else None
        held, params, agent = partial(hold, data, self.settings), parameters_of(self.built), supplies.agent
        warnings = [
            *self.caveats,
            *warnings_on(run, policy or agent),
            *self.built._warnings(data, int(times[0]), int(times[-1])),
        ]
        warnings += agent_warnings(agent, run, data) if agent else ()
        return Result(
            self.name,
            params,
            run,
            held,
            self.settings,
            policy,
            most_serious_first(warnings),
            {"notes": len(self.notes)},
            agent=agent,
            hold_trial=partial(self.trial_of, data, run),
        )

    def trial_of(self, data: PastMarket, run: Run) -> TrialResult | None:
        """None if there was no round."""
        if not (data.trial and data.round_times()):
            return None
        whole = TrialResult.of(data.trial, hidden_streams(self.built))
        return whole.with_own(run.forecasts).over(data.grid.times)

    def simulate(self, data: PastMarket, supplies: Supplies | None = None) -> Run:
        traits = traits_of(self.built)
        if traits.is_external:
            raise UserError(
                "external is run by an outside agent, live. Test a strategy of your own as a .py file."
            )
        if self.needs_a_language_model:
            if self.turn_speaker is None:
                raise UserError(
                    "model is run by a language model. Test it with `remem backtest` or `remem evaluate`, "
                    "or from Python with llm=True."
                )
            llm, speaker = self.llm or DEFAULT_LLM, self.turn_speaker
            return simulate_turns(self.built, data, self.rules, self.replay(), llm, speaker)
        if traits.holds_own_debate:
            return simulate_debate(self.built, data, self.rules, self.replay())
        strategy = self._new_instance() if traits.may_hang else self.built  # a user's own keeps state
        simulation = Simulation(strategy, data, self.rules, supplies or self._supplies_for(data))
        timeout_s = self.settings.executor.strategy_timeout_s if traits.may_hang else None
        with own_imports(strategy):
            return simulation.finish(self.report, timeout_s)

    def train_agent(self, market: Sequence[Candles]) -> Agent:
        """Train the agent of `rl`, under the costs and limits that it is to trade with."""
        if self.agent_recipe is None:
            raise TypeError(f"{self.name} has no agent")
        days = list(self.slow_history(market).daily.values())  # whole, though training may cut the market
        replay = HistoricalReplay(self.settings, self.notes, self.speaker, report=self.report, history=days)
        return train_agent(self.agent_recipe, market, replay, self.rules, self.venue_funding)

    def _supplies_for(self, data: PastMarket) -> Supplies:
        """Unlike a policy, an agent depends on the parameters and limits, so `prepare` cannot train it."""
        if (recipe := self.agent_recipe) is None:
            return NO_SUPPLIES
        grid = data.grid
        agent = self.agent or self.with_model(None, grid.interval).agent
        agent = agent or self.train_agent(_before(grid.market, int(grid.times[0]) - grid.interval))
        return Supplies(agent, recipe.seed)

    def first_debated(self, market: Sequence[Candles]) -> int:
        """When `speaker` is first asked. An agent trains on its verdicts, so for `rl` that is earlier."""
        start = self.first_open(market)
        return training_start(_before(market, start)) if self.trains_an_agent else start

    def first_open(self, market: Sequence[Candles]) -> int:
        if self.start is not None:
            return self.start
        if self.trains:
            return periods.cut_at(market, TRAINING_SHARE)
        return min(int(candles.open_time[0]) for candles in market)


def _before(market: Sequence[Candles], start: int) -> list[Candles]:
    if earlier := periods.between(market, end=start):
        return earlier
    raise UserError(
        "There are no bars before --from to train on. Give a later --from, or a --model. "
        f"{periods.span_of(market)}"
    )
