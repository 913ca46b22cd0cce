"""What a language model is shown of the portfolio that it runs."""

from collections.abc import Sequence
from dataclasses import asdict

from remem.contracts.answers import PostedTarget
from remem.contracts.executor import Fill, Holdings, RecentFill
from remem.portfolio.account import Account
from remem.portfolio.state import Execution
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.traits import no_limits
from remem.times import DAY

FILLS_SHOWN = 8


def holdings_of(account: Account, fills: Sequence[Fill | Execution]) -> Holdings:
    """`fills` are its last ones, oldest first."""
    state, view = account.state, Portfolio.of(account)
    off = no_limits(account.costs)
    limits = {name: getattr(account.limits, name) for name in off}
    settled = {
        symbol: account.funding(symbol).between(state.time - DAY, state.time - 1) for symbol in view.weights
    }
    return Holdings(
        time=state.time,
        net_return=state.equity / float(state.standing_start.equity or state.starting_cash) - 1,
        drawdown=state.drawdown,
        weights=view.weights,
        entry_prices=view.entry_prices,
        equity=view.equity,
        cash=view.cash,
        orders={symbol: PostedTarget(**asdict(order)) for symbol, order in view.orders.items()},
        unfilled=state.unfilled(),
        limits={name: limit for name, limit in limits.items() if limit != off[name]},
        fills=[RecentFill.model_validate(each, from_attributes=True) for each in fills[-FILLS_SHOWN:]],
        overruled=state.overruled,
        is_stopped=state.is_stopped,
        margin=account.margin.status() if account.margin else None,
        funding=float(state.funding),
        funding_rates={symbol: rows[-1][1] for symbol, rows in settled.items() if rows},
    )
