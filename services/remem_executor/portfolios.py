"""The running portfolios: one engine each, stepped and written down. Callers hold the transaction."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace

from remem.contracts.executor import MAIN, Activity, Holdings, PositionLeft, Trades
from remem.contracts.feed import Bar, BarBatch
from remem.engine import Engine
from remem.market.candles import Candles
from remem.portfolio.risk import stop_price
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Step, TradeDecision
from remem.strategies import views
from remem.strategies.debate import DebateStrategy, holdings_of
from remem.strategies.signals import Explanation, SignalStrategy
from remem_executor import notices
from remem_executor.advice import AdviceStore
from remem_executor.decision_log import DecisionLog, Grounds
from remem_executor.ledger import Ledger
from remem_executor.market_watch import MarketWatch
from remem_executor.plans import Plan
from remem_executor.strategy_worker import Answer
from remem_executor.views import equity_of

_NOTABLE_CHANGE = 0.05
"""Of a target, as a fraction of the symbol's share."""


class Portfolios:
    def __init__(
        self,
        plans: Mapping[str, Plan],
        watch: MarketWatch,
        ledger: Ledger,
        log: DecisionLog,
        advice: AdviceStore,
    ) -> None:
        """Loads the books, and opens those that do not exist yet."""
        self._plans, self._watch, self._ledger, self._log = plans, watch, ledger, log
        self._advice = advice
        self._engines: dict[str, Engine] = {}
        currency = next(iter(watch.market.instruments.values())).quote
        for name, plan in plans.items():
            if (state := ledger.state(name)) is None:
                ledger.open_state(name, state := PortfolioState.opened(currency, plan.rules.broker.cash))
            self._adopt_strategy(name, state)
            self._engines[name] = self._engine(name, state)
            ledger.save_state(name, state)

    @property
    def states(self) -> dict[str, PortfolioState]:
        return {name: engine.state for name, engine in self._engines.items()}

    def reload(self, name: str) -> None:
        """After a command has changed its stored books."""
        if state := self._ledger.state(name):
            self._engines[name] = self._engine(name, state)

    def holdings(self, name: str) -> Holdings:
        return holdings_of(self._engines[name].portfolio)

    def adopt_speaker(self, name: str, speaker: str) -> None:
        """A new model or template starts a new standing, so that none is judged on another's trades."""
        engine = self._engines.get(name)
        if engine is None or not isinstance(engine.strategy, DebateStrategy):
            return
        state = engine.state
        if speaker != state.speaker and (state.speaker or state.fills):
            state.restart_standing(equity_of(state))
            text = f"A new standing starts, with {speaker} in charge."
            self._ledger.add_event(name, state.time, "strategy", text)
        state.speaker = speaker
        self._ledger.save_state(name, state)

    def follow_listing(self) -> None:
        for engine in self._engines.values():
            engine.portfolio.follow(self._watch.data.latest.listing)

    def undecided(self, name: str, batch: BarBatch) -> list[Bar]:
        holdings = self._engines[name].state.holdings
        return [
            bar
            for bar in batch.bars
            if bar.symbol in holdings and holdings[bar.symbol].decided_at < batch.time
        ]

    def gaps(self, name: str, batch: BarBatch) -> dict[str, int]:
        """For each symbol that has skipped bars, the time of its last decision."""
        holdings, longest_gap = self._engines[name].state.holdings, self._watch.data.timescale.longest_gap
        last = {bar.symbol: holdings[bar.symbol].decided_at for bar in self.undecided(name, batch)}
        return {symbol: at for symbol, at in last.items() if at and batch.time - at > longest_gap}

    def catch_up(self, name: str, candles: Candles) -> None:
        self._engines[name].portfolio.catch_up(candles)

    def preview(self, name: str, batch: BarBatch) -> views.Portfolio:
        """The portfolio as this batch will leave it for its strategy. Nothing is changed."""
        trial = self._engine(name, copy.deepcopy(self._engines[name].state))
        trial.settle(batch.time, self.undecided(name, batch), batch.now())
        return views.Portfolio.of(trial.portfolio)

    def trade(
        self, batch: BarBatch, answers: Mapping[str, Answer | None], failing: Collection[str]
    ) -> Trades:
        """Step the portfolios in `answers`. Those that are `failing` hold their positions."""
        now, before = batch.now(), {name: replace(state) for name, state in self.states.items()}
        activities = {}
        for name, answer in answers.items():
            if not (bars := self.undecided(name, batch)):
                continue
            engine, told = self._engines[name], list[notices.Notice]()
            if name == MAIN:
                told += notices.of_gaps(self.gaps(name, batch), batch.time)
            step = self._step(name, bars, batch.time, now, answer, name in failing)
            if name == MAIN:
                told += notices.of_the_day(before, engine.state)
            told += notices.of_limits(name, before[name], engine.state)
            activities[name] = self._write(name, step, told)
        self._ledger.add_equity(max(state.time for state in self.states.values()), self.states)
        return as_trades(activities)

    def _step(
        self, name: str, bars: list[Bar], time: int, now: int, answer: Answer | None, failing: bool
    ) -> Step:
        engine, plan = self._engines[name], self._plans[name]
        if not plan.is_users_own:
            step = engine.step(time, bars, now)
            if plan.needs_policy and self._watch.data.policy() is None:
                _name_the_silence(step, "no_model")
            if self._advice.own(name).silence and isinstance(plan.strategy, DebateStrategy):
                _name_the_silence(step, "model_silent")
            return step
        step = engine.settle(time, bars, now)
        if answer:
            engine.take_targets(*answer)
        if not failing:
            return engine.decide(step)
        engine.portfolio.decide(step, {})
        _name_the_silence(step, "strategy_failed")
        return step

    def _write(self, name: str, step: Step, told: list[notices.Notice]) -> Activity:
        state = self._engines[name].state
        kept = [each for each in step.decisions if name == MAIN or _is_a_change(each, state)]
        grounds = [self._grounds(name, each) for each in kept]
        return write_step(name, state, replace(step, decisions=kept), grounds, told, self._ledger, self._log)

    def _grounds(self, name: str, decision: TradeDecision) -> Grounds:
        engine, data, symbol = self._engines[name], self._watch.data, decision.symbol
        row, explanation = data.row_of(symbol, decision.time), Explanation()
        if row and decision.signal and isinstance(engine.strategy, SignalStrategy):
            explanation = engine.strategy.explain(data, symbol, row)
        reads_memory = name == MAIN or explanation.checkpoint is not None or self._plans[name].is_users_own
        return Grounds(
            strategy=self._plans[name].label,
            share=engine.portfolio.listing.share,
            state=data.latest.states.get(symbol) if row else None,
            precedents=self._watch.precedents.get(symbol) if row and reads_memory else None,
            boundary=data.timescale.boundary(decision.time),
            explanation=explanation,
            slow_precedents=data.latest.slow_precedents.get(symbol),
            targets=engine.state.targets,
            stop_price=stop_price(engine.state.holdings[symbol], engine.portfolio.rules.risk),
        )

    def _engine(self, name: str, state: PortfolioState) -> Engine:
        strategy = self._plans[name].strategy
        if isinstance(strategy, DebateStrategy):
            strategy = strategy.advised_by(self._advice.own(name).advice)
        return Engine(strategy, self._watch.data, state, self._plans[name].rules)

    def _adopt_strategy(self, name: str, state: PortfolioState) -> None:
        """Another strategy, or changed code or parameters, takes over the positions and is asked at once."""
        plan = self._plans[name]
        changed = state.strategy != plan.label or state.strategy_version not in ("", plan.version)
        if changed and state.time:
            text = f"The strategy has changed, and {plan.label} now runs this portfolio."
            self._ledger.add_event(name, state.time, "strategy", text)
            state.asked_at = 0
        if state.strategy != plan.label:
            state.targets, state.speaker = None, ""
            for holding in state.holdings.values():
                holding.signal = holding.level = None
                holding.target_weight, holding.retarget = holding.value / state.equity, False
        state.strategy, state.strategy_version = plan.label, plan.version


def write_step(
    name: str,
    state: PortfolioState,
    step: Step,
    grounds: list[Grounds],
    told: list[notices.Notice],
    ledger: Ledger,
    log: DecisionLog,
) -> Activity:
    """Store a step's decisions, fills and events, and the state that it left."""
    decisions = [log.add(name, *each) for each in zip(step.decisions, grounds, strict=True)]
    for status, orders in (("expired", step.expired), ("cancelled", step.cancelled)):
        for order in orders:
            log.close_order(name, order.symbol, order.decided_at, status)
    fills = [
        ledger.add_fill(name, each, log.close_order(name, each.symbol, each.decided_at, "filled"))
        for each in step.executions
    ]
    for decision in step.decisions:
        state.holdings[decision.symbol].logged = decision.reason, decision.target
    state.decisions += len(decisions)
    ledger.save_state(name, state)
    events = [ledger.add_event(name, step.time, kind, text) for kind, text in told]
    traded = {fill.symbol: state.holdings[fill.symbol] for fill in fills}
    positions = {
        symbol: PositionLeft(quantity=holding.quantity, weight=holding.value / state.equity)
        for symbol, holding in traded.items()
    }
    return Activity(decisions=decisions, fills=fills, events=events, positions=positions)


def as_trades(activities: Mapping[str, Activity]) -> Trades:
    return Trades(activities={name: each for name, each in activities.items() if each != Activity()})


def _name_the_silence(step: Step, reason: str) -> None:
    for decision in step.decisions:
        if decision.reason == "warming_up":
            decision.reason = reason


def _is_a_change(decision: TradeDecision, state: PortfolioState) -> bool:
    if decision.order or not (logged := state.holdings[decision.symbol].logged):
        return True
    reason, target = logged
    return decision.reason != reason or abs(decision.target - target) >= _NOTABLE_CHANGE
