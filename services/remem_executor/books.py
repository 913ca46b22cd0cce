"""The executor's answers that come from its store alone, and so need no running portfolio."""

from abc import abstractmethod

from remem.contracts.common import Page
from remem.contracts.executor import (
    EARLIER,
    MAIN,
    Decision,
    DecisionSummary,
    Event,
    EventKind,
    Evidence,
    Fill,
    Payment,
    Performance,
    PortfolioRoundTrip,
    PortfolioStatus,
    SinceAStart,
    TradeFilter,
)
from remem.contracts.feed import MarketInfo
from remem.errors import UserError
from remem.portfolio.state import PortfolioState
from remem.runtime.service import Context, Service
from remem.settings.portfolios import RUN_BY_A_MODEL
from remem.text import first_few
from remem_executor import views
from remem_executor.advice import AdviceStore
from remem_executor.decision_log import DecisionLog
from remem_executor.ledger import Ledger
from remem_executor.plans import Plan
from remem_executor.schema import MIGRATIONS

_NAMES_OFFERED = 20


class Bookkeeper(Service):
    """What a portfolio did stays readable after it has stopped running."""

    def __init__(self, context: Context, plans: dict[str, Plan]) -> None:
        super().__init__(context)
        self._plans = plans
        self._store = store = self.open_store(MIGRATIONS)
        self._ledger, self._log, self._advice = Ledger(store), DecisionLog(store), AdviceStore(store)

    @abstractmethod
    def _troubles(self) -> dict[str, str]:
        """By portfolio: why its strategy is silent."""

    async def portfolio(self, name: str = MAIN) -> PortfolioStatus:
        self._require_books(name)
        return self._status(name, self._ledger.market(), self._troubles())

    async def portfolios(self, with_ended: bool = False) -> list[PortfolioStatus]:
        market, troubles = self._ledger.market(), self._troubles()
        return [self._status(name, market, troubles) for name in self._names(with_ended)]

    def _status(self, name: str, market: MarketInfo | None, troubles: dict[str, str]) -> PortfolioStatus:
        plan = self._plans.get(name)
        if (state := self._ledger.state(name)) is None:
            broker = self._plans[name].rules.broker
            state = PortfolioState.opened("", broker.cash, is_margin=broker.is_margin)
        if plan is None:
            return views.portfolio_of(name, None, state, self._ledger.params(name), market, {}, "")
        policy = self._store.get("policy", {}) if plan.traits.needs_policy else {}
        silence = self._advice.own(name).silence if state.speaker else ""
        return views.portfolio_of(
            name, plan, state, plan.shown_params, market, policy, troubles.get(name, silence)
        )

    async def performance(self, points: int, with_ended: bool = False) -> Performance:
        states, snapshots = self._states(with_ended), self._ledger.equity_curve(points)
        return Performance(
            standings=[
                views.standing_of(*each, is_running=each[0] in self._plans) for each in states.items()
            ],
            times=list(snapshots),
            equity=views.curves_of(states, [*snapshots.items()], self._plans),
            tried=len(self._ledger.names()),
        )

    async def equity_at(self, times: list[int], with_ended: bool = False) -> dict[str, list[float]]:
        return views.curves_of(self._states(with_ended), [*map(self._ledger.snapshot_by, times)], self._plans)

    async def since_start(self, time: int) -> dict[str, SinceAStart]:
        marks = self._ledger.start_marks(time)
        return {
            name: views.since_start(state, time, marks[name])
            for name, state in self._states().items()
            if name in marks and 0 < state.started_at <= time
        }

    async def listings(self) -> list[tuple[int, list[str]]]:
        return self._ledger.listings()

    async def decisions(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[DecisionSummary]:
        self._require_books(where.portfolio)
        return self._log.page(where, limit, cursor)

    async def decision(self, decision_id: int) -> Decision | None:
        return self._log.get(decision_id, self._ledger.fill_of(decision_id), self.settings.timescale)

    async def fills(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Fill]:
        self._require_books(where.portfolio)
        return self._ledger.fills(where, limit, cursor)

    async def payments(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Payment]:
        self._require_books(where.portfolio)
        return self._ledger.payments(where, limit, cursor)

    async def round_trips(
        self, where: TradeFilter, limit: int, cursor: int | None
    ) -> Page[PortfolioRoundTrip]:
        self._require_books(where.portfolio)
        return self._ledger.round_trips(where, limit, cursor)

    async def evidence(self, after: int, limit: int) -> Evidence | None:
        return self._log.evidence(after, limit)

    async def turns_in_force(self) -> list[int]:
        ids = set[int | None]()
        for state in self._states().values():
            ids.update(answer.debate_id for answer in state.posted)
            for symbol, (_, turn) in state.targets.reasons.items() if state.targets else ():
                if (holding := state.holdings[symbol]).wanted is not None or any(holding.exits):
                    ids.add(turn)
        return sorted(each for each in ids if each is not None)

    async def turns_span(self, portfolio: str) -> tuple[int | None, int | None]:
        name, is_earlier, _ = portfolio.partition(EARLIER)
        state = self._ledger.state_to_read(portfolio)
        if state is None or state.strategy not in RUN_BY_A_MODEL:
            return None, None
        others = (each for each in self._ledger.names() if each.startswith(name + EARLIER))
        ends = [other.time + 1 for each in others if (other := self._ledger.state_to_read(each))]
        if not is_earlier:
            return max(ends, default=None), None
        return max((end for end in ends if end <= state.time), default=None), state.time + 1

    async def events(
        self, limit: int, cursor: int | None, portfolio: str = MAIN, kinds: list[EventKind] | None = None
    ) -> Page[Event]:
        self._require_books(portfolio)
        return self._ledger.events(portfolio, limit, cursor, kinds or ())

    async def extend_event(self, event_id: int, sentence: str) -> None:
        with self._store.transaction():
            self._ledger.extend_event(event_id, sentence)

    def _names(self, with_ended: bool) -> list[str]:
        return list(dict.fromkeys([*self._plans, *(self._ledger.names() if with_ended else ())]))

    def _states(self, with_ended: bool = False) -> dict[str, PortfolioState]:
        names = self._names(with_ended)
        return {name: state for name in names if (state := self._ledger.state_to_read(name))}

    def _running_name(self, name: str) -> str:
        if name not in self._plans:
            choices = first_few(self._plans, _NAMES_OFFERED)
            raise UserError(f"No portfolio called {name!r} is running. Choose among {choices}.")
        return name

    def _require_books(self, name: str) -> None:
        if name not in self._plans and self._ledger.state(name) is None:
            self._running_name(name)
