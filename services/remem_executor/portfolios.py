"""The running portfolios: one engine each, stepped and written down. Callers hold the transaction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from remem.contracts.answers import PostedAnswer
from remem.contracts.executor import MAIN, Activity, Holdings, TradeFilter, Trades
from remem.contracts.feed import Bar, BarBatch
from remem.engine import Engine
from remem.market.candles import Candles
from remem.portfolio.account import Account
from remem.portfolio.state import Kept, PortfolioState
from remem.portfolio.steps import Step, TradeDecision
from remem.strategies import Portfolio
from remem.strategies.aims import Aim
from remem.strategies.data import share_of
from remem.strategies.holdings import FILLS_SHOWN, holdings_of
from remem.strategies.posted import PostedStrategy, post
from remem.strategies.relay import Relay, RelayedAnswer
from remem.times import DAY, HOUR
from remem_executor import notices
from remem_executor.advice import AdviceStore
from remem_executor.decision_log import DecisionLog, Grounds, target_of
from remem_executor.ledger import Ledger
from remem_executor.market_watch import MarketWatch
from remem_executor.missed_bars import MissedPath
from remem_executor.plans import Plan
from remem_executor.standings import Standings
from remem_executor.step_record import as_trades, every_decision, write_step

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
        self._watch, self._ledger, self._log, self._advice = watch, ledger, log, advice
        currency = next(iter(watch.market.instruments.values())).quote
        self._standings = Standings(ledger, log, advice, currency)
        self._plans: dict[str, Plan] = {}
        self._engines: dict[str, Engine] = {}
        self._relays: dict[str, Relay] = {}
        self.follow(plans)

    def follow(self, plans: Mapping[str, Plan]) -> None:
        """Run these from now on. One that is retired keeps its books, without its open orders."""
        for name in self._plans.keys() - plans.keys():
            self._standings.retire(name, self._engines.pop(name).state)
        earlier, self._plans = self._plans, dict(plans)
        for name, plan in plans.items():
            if plan is not earlier.get(name):
                if plan.is_users_own:
                    self._relays[name] = Relay()
                self._engines[name] = self._engine(name, self._standings.books_for(name, plan))

    @property
    def states(self) -> dict[str, PortfolioState]:
        return {name: engine.state for name, engine in self._engines.items()}

    def reload(self, name: str) -> None:
        """Load a portfolio again, after a command has changed its stored books."""
        if state := self._ledger.state(name):
            self._engines[name] = self._engine(name, state)

    def account(self, name: str) -> Account:
        return self._engines[name].account

    def holdings(self, name: str) -> Holdings:
        newest_first = self._ledger.fills(TradeFilter(portfolio=name), FILLS_SHOWN, None).items
        return holdings_of(self.account(name), newest_first[::-1])

    def adopt_speaker(self, name: str, speaker: str) -> None:
        """A new model or prompt starts a new standing, so that none is judged on another's trades."""
        if name not in self._plans or not self._plans[name].traits.holds_own_debate:
            return
        state = self._engines[name].state
        if speaker != state.speaker and state.time and (state.speaker or state.fills):
            state = self._standings.begin_anew(name, self._plans[name], state, f"{speaker} is now in charge")
            self._engines[name] = self._engine(name, state)
        if speaker != state.speaker:
            state.posted.clear()  # books that are yet to see a bar may have been sent the last one's answer
        state.speaker = speaker
        self._ledger.save_state(name, state)

    def post(self, name: str, answer: PostedAnswer) -> None:
        """A portfolio that has been stopped or changed since its model was asked takes no answer."""
        engine = self._engines.get(name)
        if engine and isinstance(engine.strategy, PostedStrategy) and not engine.state.is_stopped:
            post(engine.account, answer)
            self._ledger.save_state(name, engine.state)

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

    def behind(self, name: str, batch: BarBatch) -> dict[str, int]:
        """The gaps to catch up on. Positions that share a margin cross them together, in the batch or not."""
        state, interval = self._engines[name].state, self._watch.data.timescale.interval
        if (gaps := self.gaps(name, batch, interval)) and state.is_margin:
            held = {symbol: each.decided_at for symbol, each in state.holdings.items() if each.units}
            gaps |= {symbol: at for symbol, at in held.items() if batch.time - at > interval}
        return gaps

    def catch_up(self, name: str, missed: Sequence[Candles], until: int) -> Activity:
        """It is stored at once, since a command loads the books again before they are next stepped."""
        engine, step = self._engines[name], Step(max(int(each.known_at.max(initial=0)) for each in missed))
        account, before, daily = engine.account, engine.state.trial_copy(), self._watch.data.daily
        account.catch_up(missed, step)
        bars = {each.symbol: (daily(each.symbol).between(end=until - DAY), each) for each in missed}
        path = MissedPath.of(before, bars, step)
        path.count_in(engine.state)
        times = {
            *self._ledger.snapshot_times(before.time, until),
            *path.times[path.times % HOUR == 0].tolist(),
        }
        self._ledger.fill_in_equity(name, path.at(sorted(times)))
        label, share, explain = (
            self._plans[name].label,
            share_of(account.listing),
            engine.runner.explain_without_a_view,
        )
        grounds = [Grounds(label, share, explanation=explain(decision)) for decision in step.decisions]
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
                told += notices.of_the_day(before[name], engine.state)
            told += notices.of_expired_answers(before[name], engine.state)
            told += notices.of_limits(name, before[name], engine.state)
            activities[name] = self._write(name, step, told, name in failing)
        states = self.states
        self._ledger.add_equity(max(state.time for state in states.values()), states)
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
        if traits.is_external:
            return "awaits_agent"
        return "model_silent" if traits.holds_own_debate and self._advice.own(name).silence else "warming_up"

    def _grounds(self, name: str, decision: TradeDecision, aim: Aim | None) -> Grounds:
        engine, data, symbol = self._engines[name], self._watch.data, decision.symbol
        row = data.row_of(symbol, decision.time)
        runner = engine.runner
        explanation = (
            runner.explain(symbol, decision.time) if aim else runner.explain_without_a_view(decision)
        )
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


def _is_a_change(decision: TradeDecision, target: float, state: PortfolioState) -> bool:
    if decision.order or not (logged := state.holdings[decision.symbol].logged):
        return True
    last_reason, last_target = logged
    return decision.reason != last_reason or abs(target - last_target) >= _NOTABLE_CHANGE
