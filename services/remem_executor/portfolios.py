"""The running portfolios: one engine each, stepped and written down. Callers hold the transaction."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from remem.contracts.executor import MAIN, Activity, Holdings, PositionLeft, Trades
from remem.contracts.feed import Bar, BarBatch
from remem.engine import Engine
from remem.market.candles import Candles
from remem.portfolio.state import NO_EXITS, NOTHING_KEPT, Kept, PortfolioState
from remem.portfolio.steps import Step, TradeDecision
from remem.strategies import Portfolio
from remem.strategies.aims import Aim, Explanation
from remem.strategies.data import share_of
from remem.strategies.debate import holdings_of
from remem.strategies.relay import Relay, RelayedAnswer
from remem_executor import notices
from remem_executor.advice import AdviceStore
from remem_executor.decision_log import DecisionLog, Grounds, target_of
from remem_executor.ledger import Ledger
from remem_executor.market_watch import MarketWatch
from remem_executor.plans import Plan
from remem_executor.step_record import every_decision
from remem_executor.views import equity_of

_NOTABLE_CHANGE = 0.05
"""A target that moves by this fraction of the symbol's share is logged, even without a trade."""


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
        self._relays = {name: Relay() for name, plan in plans.items() if plan.is_users_own}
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
        """Load a portfolio again, after a command has changed its stored books."""
        if state := self._ledger.state(name):
            self._engines[name] = self._engine(name, state)

    def holdings(self, name: str) -> Holdings:
        return holdings_of(self._engines[name].account)

    def adopt_speaker(self, name: str, speaker: str) -> None:
        """A new model or template starts a new standing, so that none is judged on another's trades."""
        engine = self._engines.get(name)
        if engine is None or not self._plans[name].traits.holds_own_debate:
            return
        state = engine.state
        if speaker != state.speaker and (state.speaker or state.fills):
            state.restart_standing(equity_of(state))
            text = f"A new standing starts, with {speaker} in charge."
            self._ledger.add_event(name, state.time, "strategy", text)
        state.speaker = speaker
        self._ledger.save_state(name, state)

    def note_forecast(self, name: str, time: int, kept: Kept | None) -> None:
        state = self._engines[name].state
        state.forecast_at, state.kept = time, kept or state.kept
        self._ledger.save_state(name, state)

    def follow_listing(self) -> None:
        for engine in self._engines.values():
            engine.account.follow(self._watch.data.latest.listing)

    def undecided(self, name: str, batch: BarBatch) -> list[Bar]:
        holdings = self._engines[name].state.holdings
        return [
            bar
            for bar in batch.bars
            if bar.symbol in holdings and holdings[bar.symbol].decided_at < batch.time
        ]

    def gaps(self, name: str, batch: BarBatch, longest_gap: int) -> dict[str, int]:
        """For each symbol that was last decided longer ago than that, the time at which it was."""
        holdings = self._engines[name].state.holdings
        last = {bar.symbol: holdings[bar.symbol].decided_at for bar in self.undecided(name, batch)}
        return {symbol: at for symbol, at in last.items() if at and batch.time - at > longest_gap}

    def catch_up(self, name: str, candles: Candles) -> Activity:
        """It is stored at once, since a command loads the books again before they are next stepped."""
        account, step = self._engines[name].account, Step(int(candles.known_at.max(initial=0)))
        account.catch_up(candles, step)
        grounds = [Grounds(self._plans[name].label, share_of(account.listing))] * len(step.decisions)
        return write_step(name, account.state, step, grounds, [], self._ledger, self._log)

    def preview(self, name: str, batch: BarBatch, late: RelayedAnswer | None) -> Portfolio:
        """The portfolio as this batch will leave it for its strategy. Nothing is changed.

        It shows the orders of an answer that came too `late` for its own bar, as the strategy expects them.
        """
        trial = self._engines[name].preview(batch.time, self.undecided(name, batch), batch.now())
        if late and (targets := late.targets_at(present := trial.state.weights())):
            trial.state.targets = targets
            trial.rebalancer.rest(targets, Step(batch.time))
            trial.rebalancer.take(targets.weights, present)
        return Portfolio.of(trial)

    def trade(
        self, batch: BarBatch, answers: Mapping[str, RelayedAnswer | None], failing: Collection[str]
    ) -> Trades:
        """Step the portfolios in `answers`. Those that are `failing` hold their positions."""
        now, before = batch.now(), {name: replace(state) for name, state in self.states.items()}
        activities = {}
        for name, answer in answers.items():
            if not (bars := self.undecided(name, batch)):
                continue
            engine, told = self._engines[name], list[notices.Notice]()
            if name == MAIN:
                told += notices.of_gaps(
                    self.gaps(name, batch, self._watch.data.timescale.longest_gap), batch.time
                )
            if relay := self._relays.get(name):
                relay.answer, relay.is_failing = answer, name in failing
            step = engine.step(batch.time, bars, now)
            engine.state.update_standing(is_new_bar=batch.time > before[name].time)
            if name == MAIN:
                told += notices.of_the_day(before, engine.state)
            told += notices.of_limits(name, before[name], engine.state)
            activities[name] = self._write(name, step, told, name in failing)
        self._ledger.add_equity(max(state.time for state in self.states.values()), self.states)
        return as_trades(activities)

    def _write(self, name: str, step: Step, told: list[notices.Notice], is_failing: bool) -> Activity:
        engine = self._engines[name]
        aims, decisions, grounds = {} if is_failing else engine.runner.aims_of(step), [], []
        share = share_of(engine.account.listing)
        why_no_view = "strategy_failed" if is_failing else self._why_no_view(name)
        for decision, aim in every_decision(engine.account, step, aims, why_no_view):
            if name == MAIN or _is_a_change(decision, target_of(decision, aim) / share, engine.state):
                decisions.append(decision)
                grounds.append(self._grounds(name, decision, aim))
        step = replace(step, decisions=decisions)
        return write_step(name, engine.state, step, grounds, told, self._ledger, self._log)

    def _why_no_view(self, name: str) -> str:
        traits = self._plans[name].traits
        if traits.needs_policy and self._watch.data.policy() is None:
            return "no_model"
        return "model_silent" if traits.holds_own_debate and self._advice.own(name).silence else "warming_up"

    def _grounds(self, name: str, decision: TradeDecision, aim: Aim | None) -> Grounds:
        engine, data, symbol = self._engines[name], self._watch.data, decision.symbol
        row = data.row_of(symbol, decision.time)
        explanation = engine.runner.explain(symbol, decision.time) if aim else Explanation()
        reads_memory = name == MAIN or explanation.checkpoint is not None or self._plans[name].is_users_own
        return Grounds(
            strategy=self._plans[name].label,
            share=share_of(engine.account.listing),
            aim=aim,
            state=data.latest.states.get(symbol) if row else None,
            precedents=self._watch.precedents.get(symbol) if row and reads_memory else None,
            boundary=data.timescale.boundary(decision.time),
            explanation=explanation,
            slow_precedents=data.latest.slow_precedents.get(symbol),
        )

    def _engine(self, name: str, state: PortfolioState) -> Engine:
        plan = self._plans[name]
        supplies = replace(plan.supplies, advice=self._advice.own(name).advice)
        return Engine(self._relays.get(name, plan.strategy), self._watch.data, state, plan.rules, supplies)

    def _adopt_strategy(self, name: str, state: PortfolioState) -> None:
        """Another strategy, or changed code or parameters, takes over the positions and is asked at once."""
        plan = self._plans[name]
        is_same_version = not state.strategy_version or plan.has_version(state.strategy_version)
        changed = state.strategy != plan.label or not is_same_version
        if changed and state.time:
            text = f"The strategy has changed, and {plan.label} now runs this portfolio."
            self._ledger.add_event(name, state.time, "strategy", text)
            state.asked_at = 0
        if state.strategy != plan.label:
            state.targets, state.speaker, state.strategy_state, state.kept = None, "", {}, NOTHING_KEPT
            step = Step(state.time)
            for holding in state.holdings.values():
                if holding.order and holding.order.limit:
                    step.cancel(holding)
                holding.want(None)
                holding.exits, holding.limit, holding.deferred = NO_EXITS, 0.0, None
            write_step(name, state, step, [], [], self._ledger, self._log)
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
    for trip in step.round_trips:
        ledger.add_round_trip(name, trip)
    for decision, summary in zip(step.decisions, decisions, strict=True):
        state.holdings[decision.symbol].logged = decision.reason, summary.target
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


def _is_a_change(decision: TradeDecision, target: float, state: PortfolioState) -> bool:
    if decision.order or not (logged := state.holdings[decision.symbol].logged):
        return True
    last_reason, last_target = logged
    return decision.reason != last_reason or abs(target - last_target) >= _NOTABLE_CHANGE
