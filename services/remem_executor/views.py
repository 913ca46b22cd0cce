"""Portfolios as a user sees them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from remem.contracts.executor import (
    EARLIER,
    MarginRecord,
    OpenOrder,
    OrderKind,
    PortfolioStatus,
    Position,
    SinceAStart,
    Standing,
)
from remem.contracts.feed import MarketInfo
from remem.money import ZERO, rounded, to_decimal
from remem.portfolio.margin import CrossMargin
from remem.portfolio.margin_broker import MarginBroker
from remem.portfolio.resting import STOPS, exits_of
from remem.portfolio.risk import trading_state
from remem.portfolio.spot_broker import SpotBroker
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import BrokerSettings, RiskSettings
from remem.times import NEVER
from remem_executor.ledger import StartMark
from remem_executor.plans import Plan

Snapshot = tuple[int, Mapping[str, float]]
"""A time, and the equity by then of each portfolio that ran."""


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
    costs, limits = (plan.rules.broker, plan.rules.risk) if plan else (BrokerSettings(), None)
    if market:  # which tells each holding when it is dust
        broker = MarginBroker(state, costs) if state.is_margin else SpotBroker(state, costs)
        broker.follow(market.instruments)
    margin = CrossMargin(state, costs) if state.is_margin else None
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
        slippage=state.slippage,
        funding=state.funding,
        costs=state.costs,
        margin=margin.status() if margin else None,
        positions=_positions(state, limits, margin) if market else [],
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


def _positions(
    state: PortfolioState, limits: RiskSettings | None, margin: CrossMargin | None
) -> list[Position]:
    equity = equity_of(state)
    positions = []
    for symbol, holding in state.holdings.items():
        if holding.quantity:
            price, dust = to_decimal(holding.price), holding.is_dust
            exits = exits_of(holding, limits) if limits else ()
            stops = [order.price for order in exits if order.kind in STOPS]
            value, nearest = holding.quantity * price, max if holding.sign > 0 else min
            liquidated_at = margin and margin.liquidation_price(symbol)
            positions.append(
                Position(
                    symbol=symbol,
                    side="long" if holding.sign > 0 else "short",
                    quantity=holding.quantity,
                    price=price,
                    value=value,
                    weight=round(float(value / equity), 6),
                    average_cost=rounded(holding.average_cost),
                    unrealised=value - holding.basis,
                    stop=rounded(nearest(stops)) if stops and not dust else None,
                    dust=dust,
                    opened=None if dust else holding.trip.opened or None,
                    funding=rounded(holding.trip.funding),
                    liquidation_price=rounded(liquidated_at) if liquidated_at else None,
                )
            )
    return positions


def _open_orders(symbol: str, holding: Holding, limits: RiskSettings) -> Iterator[OpenOrder]:
    """Its order to trade, then the exits of its position, and those of one that it is about to open."""
    if order := holding.order:
        limit = rounded(order.limit) if order.limit else None
        kind: OrderKind = "limit" if limit else "market"
        yield OpenOrder(symbol=symbol, kind=kind, side=order.side, price=limit, quantity=order.quantity)
    if not holding.is_dust:
        yield from _exits(symbol, holding, abs(holding.quantity), limits)
    if order and order.opens and holding.is_dust:
        yield from _exits(symbol, holding, order.quantity, limits)
    elif order and order.opens and order.side == holding.closing_side:
        flipped = Holding(order=order, exits=holding.next_exits)
        yield from _exits(symbol, flipped, order.quantity - abs(holding.quantity), limits)


def _exits(symbol: str, holding: Holding, quantity: Decimal, limits: RiskSettings) -> Iterator[OpenOrder]:
    for each in exits_of(holding, limits):
        follows_the_entry = holding.is_dust and each.kind in ("trail", "stop_loss")
        yield OpenOrder(
            symbol=symbol,
            kind=each.kind,
            side=each.side,
            price=None if follows_the_entry else rounded(each.price),
            quantity=quantity,
            trail=holding.exits.trail if each.kind == "trail" else None,
            awaits_entry=holding.is_dust,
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
        margin=_margin_record(state) if state.is_margin else None,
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


def _margin_record(state: PortfolioState) -> MarginRecord:
    return MarginRecord(
        fees=float(state.fees / state.starting_cash),
        slippage=float(state.slippage / state.starting_cash),
        funding=float(state.funding / state.starting_cash),
        mean_leverage=state.gross_sum / max(state.steps, 1),
        has_shorted=state.has_shorted,
        liquidations=state.liquidations,
    )


def since_start(state: PortfolioState, time: int, mark: StartMark) -> SinceAStart:
    bars, exposure = float(state.steps - mark.steps), mark.invested / mark.equity if mark.equity else 0.0
    if state.halted_at and bars:  # the books do not count the bars up to a halt
        bars *= (state.halted_at - time) / (state.time - time)
    mean = (state.mean_exposure * (mark.steps + bars) - mark.exposure_sum) / bars if bars > 0 else exposure
    mean = mean if state.is_margin else min(max(mean, 0.0), 1.0)
    return SinceAStart(equity=mark.equity, exposure=exposure, mean_exposure=mean)
