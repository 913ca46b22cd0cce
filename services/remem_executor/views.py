"""Portfolios as a user sees them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from remem.contracts.executor import (
    EARLIER,
    OpenOrder,
    OrderKind,
    PortfolioStatus,
    Position,
    SinceAStart,
    Standing,
)
from remem.contracts.feed import MarketInfo
from remem.money import ZERO, to_decimal
from remem.portfolio.broker import Broker
from remem.portfolio.resting import STOPS, exits_of
from remem.portfolio.risk import trading_state
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import BrokerSettings, RiskSettings
from remem.times import NEVER
from remem_executor.ledger import StartMark
from remem_executor.plans import Plan

Snapshot = tuple[int, Mapping[str, float]]
"""A time, and the equity by then of each portfolio that ran."""


def rounded(amount: float | Decimal) -> Decimal:
    """To ten significant digits: for derived figures, never for balances."""
    return Decimal(f"{amount:.10g}")


def equity_of(state: PortfolioState) -> Decimal:
    return state.cash + sum(
        (each.quantity * to_decimal(each.price) for each in state.holdings.values()), ZERO
    )


def portfolio_of(
    name: str,
    plan: Plan | None,
    state: PortfolioState,
    params: dict[str, Any],
    market: MarketInfo | None,
    policy: Mapping[str, Any],
    problem: str,
) -> PortfolioStatus:
    """Without a `plan` it does not run, and so has no stops or orders."""
    if market:  # which tells each holding when it is dust
        Broker(state, plan.rules.broker if plan else BrokerSettings()).follow(market.instruments)
    limits = plan.rules.risk if plan else None
    return PortfolioStatus(
        name=name,
        strategy=plan.label if plan else state.strategy,
        params=params,
        time=state.time or None,
        currency=state.currency,
        starting_cash=state.starting_cash,
        cash=state.cash,
        reserved=state.reserved,
        equity=equity_of(state),
        peak_equity=rounded(state.peak_equity),
        drawdown=state.drawdown,
        record_equity=rounded(state.record_equity),
        fees=state.fees,
        costs=state.costs,
        positions=_positions(state, limits) if market else [],
        state=trading_state(state),
        state_reason=state.halted or state.reducing,
        paused=state.paused,
        paused_symbols=[symbol for symbol, holding in state.holdings.items() if holding.paused],
        checkpoint=policy.get("name"),
        trust=policy.get("trust", 0.0),
        decisions=state.decisions,
        fills=state.fills,
        problem=problem,
        speaker=state.speaker,
        orders=[order for each in state.holdings.items() for order in _open_orders(*each, limits)]
        if limits
        else [],
        forgotten=list(state.kept.forgotten),
        entered=bool(plan and plan.stamp),
        ended_at=None if plan else state.time,
    )


def curves_of(
    states: Mapping[str, PortfolioState], snapshots: Sequence[Snapshot], running: Container[str]
) -> dict[str, list[float]]:
    """Each is flat before its standing began, and after it ended."""
    curves: dict[str, list[float]] = {}
    for name, state in states.items():
        equity, stored_as = (
            float(state.standing_start.equity or state.starting_cash),
            name.partition(EARLIER)[0],
        )
        begins, ends = state.started_at or NEVER, NEVER if name in running else state.time
        curves[name] = curve = []
        for time, snapshot in snapshots:
            if time >= begins:
                equity = snapshot.get(stored_as, equity) if time < ends else round(state.equity, 8)
            curve.append(equity)
    return curves


def _positions(state: PortfolioState, limits: RiskSettings | None) -> list[Position]:
    equity = equity_of(state)
    positions = []
    for symbol, holding in state.holdings.items():
        if holding.quantity:
            price, dust = to_decimal(holding.price), holding.is_dust
            exits = exits_of(holding, limits) if limits else ()
            stops = [order.price for order in exits if order.kind in STOPS]
            value = holding.quantity * price
            positions.append(
                Position(
                    symbol=symbol,
                    quantity=holding.quantity,
                    price=price,
                    value=value,
                    weight=round(float(value / equity), 6),
                    average_cost=rounded(holding.average_cost),
                    unrealised=value - holding.basis,
                    stop=rounded(max(stops)) if stops and not dust else None,
                    dust=dust,
                    opened=None if dust else holding.trip.opened or None,
                )
            )
    return positions


def _open_orders(symbol: str, holding: Holding, limits: RiskSettings) -> Iterator[OpenOrder]:
    """Its order to trade, and then the exits of the position that it has or is about to open."""
    quantity, awaits_entry = holding.quantity, holding.is_dust
    if order := holding.order:
        limit = rounded(order.limit) if order.limit else None
        kind: OrderKind = "limit" if limit else "market"
        yield OpenOrder(symbol=symbol, kind=kind, side=order.side, price=limit, quantity=order.quantity)
    if awaits_entry:
        if not (order and order.side == "BUY"):
            return
        quantity = order.quantity
    for each in exits_of(holding, limits):
        follows_the_entry = awaits_entry and each.kind in ("trail", "stop_loss")
        yield OpenOrder(
            symbol=symbol,
            kind=each.kind,
            side=each.side,
            price=None if follows_the_entry else rounded(each.price),
            quantity=quantity,
            trail=holding.exits.trail if each.kind == "trail" else None,
            awaits_entry=awaits_entry,
        )


def standing_of(portfolio: str, state: PortfolioState, *, is_running: bool) -> Standing:
    equity, start = equity_of(state), state.standing_start
    starting_equity = start.equity or state.starting_cash
    return Standing(
        portfolio=portfolio,
        equity=equity,
        net_return=float(equity / starting_equity - 1),
        costs=float((state.costs - start.costs) / starting_equity),
        max_drawdown=state.max_drawdown,
        mean_exposure=state.mean_exposure,
        fills=state.fills - start.fills,
        strategy=state.strategy,
        state=trading_state(state),
        paused=state.paused,
        started_at=state.started_at or None,
        starting_equity=starting_equity,
        halted_at=state.halted_at or None,
        speaker=state.speaker,
        ended_at=None if is_running else state.time,
    )


def since_start(state: PortfolioState, time: int, mark: StartMark) -> SinceAStart:
    bars, exposure = float(state.steps - mark.steps), mark.invested / mark.equity
    if state.halted_at and bars:  # the books do not count the bars up to a halt
        bars *= (state.halted_at - time) / (state.time - time)
    mean = (state.mean_exposure * (mark.steps + bars) - mark.exposure_sum) / bars if bars > 0 else exposure
    return SinceAStart(equity=mark.equity, exposure=exposure, mean_exposure=min(max(mean, 0.0), 1.0))
