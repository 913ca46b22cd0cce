"""The executor's metrics."""

from prometheus_client import Counter, Gauge, Histogram

from remem.contracts.executor import MAIN, Trades
from remem.portfolio.state import PortfolioState

DECISIONS = Counter("remem_decisions", "Decisions recorded", ["action"])
LATE = Counter("remem_late_decisions", "Bars that came too late to trade on")
MASKED = Counter("remem_masked_inputs", "Decisions made without an input", ["input"])
FILLS = Counter("remem_fills", "Fills of the main portfolio", ["side"])
LATENCY = Histogram(
    "remem_decision_seconds",
    "Wall time from a batch's publication to its committed decisions",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
)
EQUITY = Gauge("remem_equity", "Equity in the quote asset", ["portfolio"])
WEIGHT = Gauge("remem_position_weight", "A position's part of equity", ["symbol"])
DRAWDOWN = Gauge("remem_drawdown", "How far equity is below its peak")
COSTS = Gauge("remem_costs", "Fees, spread and slippage so far, in the quote asset")
HALTED = Gauge("remem_halted", "1 while the drawdown limit halts trading")
PAUSED = Gauge("remem_paused", "1 while the user has paused trading")

# A counter that first appears at 1 has no increase, so each starts at 0.
for _counter, _labels in (
    (DECISIONS, ("BUY", "SELL", "HOLD")),
    (FILLS, ("BUY", "SELL")),
    (MASKED, ("memory", "strategy", "embedding")),
):
    for _label in _labels:
        _counter.labels(_label)


def count(trades: Trades) -> None:
    for decision in trades.decisions:
        DECISIONS.labels(decision.action).inc()
        if decision.reason == "late":
            LATE.inc()
        for name in decision.missing:
            MASKED.labels(name).inc()
    for fill in trades.fills:
        FILLS.labels(fill.side).inc()


def gauge(books: dict[str, PortfolioState]) -> None:
    for portfolio, book in books.items():
        EQUITY.labels(portfolio).set(book.equity)
    if main := books.get(MAIN):
        for symbol, holding in main.holdings.items():
            WEIGHT.labels(symbol).set(holding.units * holding.price / main.equity)
        DRAWDOWN.set(max(0.0, 1 - main.equity / main.peak_equity))
        COSTS.set(float(main.costs))
        HALTED.set(bool(main.halted))
        PAUSED.set(main.paused)
