"""Portfolios as a user sees them."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from remem.contracts.executor import Performance, PortfolioStatus, Position, Standing
from remem.contracts.feed import MarketInfo
from remem.money import ZERO, to_decimal
from remem.portfolio.broker import Broker
from remem.portfolio.risk import stop_price, trading_state
from remem.portfolio.state import PortfolioState
from remem.strategies.context import TradingRules
from remem_executor.plans import Plan


def rounded(amount: float | Decimal) -> Decimal:
    """To ten significant digits: for derived figures, never for balances."""
    return Decimal(f"{amount:.10g}")


def equity_of(state: PortfolioState) -> Decimal:
    return state.cash + sum(
        (each.quantity * to_decimal(each.price) for each in state.holdings.values()), ZERO
    )


def portfolio_of(
    name: str,
    plan: Plan,
    state: PortfolioState,
    market: MarketInfo | None,
    policy: Mapping[str, Any],
    problem: str,
) -> PortfolioStatus:
    return PortfolioStatus(
        name=name,
        strategy=plan.label,
        params=plan.shown_params,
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
        positions=positions_of(state, market, plan.rules) if market else [],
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
    )


def performance_of(
    states: Mapping[str, PortfolioState], snapshots: Mapping[int, Mapping[str, float]]
) -> Performance:
    standings = [standing_of(name, state) for name, state in states.items()]
    return Performance(
        standings=standings, times=list(snapshots), equity=curves_of(states, snapshots.values())
    )


def curves_of(
    states: Mapping[str, PortfolioState], snapshots: Collection[Mapping[str, float]]
) -> dict[str, list[float]]:
    """While a portfolio was not running, its equity stands where it last was."""
    curves: dict[str, list[float]] = {}
    for name, state in states.items():
        equity = float(state.starting_cash)
        curves[name] = [equity := snapshot.get(name, equity) for snapshot in snapshots]
    return curves


def positions_of(state: PortfolioState, market: MarketInfo, rules: TradingRules) -> list[Position]:
    Broker(state, rules.broker).follow(market.instruments)  # which tells each holding when it is dust
    equity = equity_of(state)
    positions = []
    for symbol, holding in state.holdings.items():
        if holding.quantity:
            price, dust = to_decimal(holding.price), holding.is_dust
            value, stop = holding.quantity * price, stop_price(holding, rules.risk)
            positions.append(
                Position(
                    symbol=symbol,
                    quantity=holding.quantity,
                    price=price,
                    value=value,
                    weight=round(float(value / equity), 6),
                    average_cost=rounded(holding.average_cost),
                    unrealised=value - holding.basis,
                    stop=rounded(stop) if stop and not dust else None,
                    dust=dust,
                )
            )
    return positions


def standing_of(portfolio: str, state: PortfolioState) -> Standing:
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
    )
