"""The executor's metrics. Those without a `portfolio` label are of `main`."""

from collections.abc import Collection, Mapping

from prometheus_client import Counter, Gauge, Histogram

from remem.contracts.executor import MAIN, Activity
from remem.contracts.feed import BarBatch
from remem.portfolio.margin import CrossMargin
from remem.portfolio.state import PortfolioState
from remem.settings.trading import BrokerSettings
from remem.times import wall_ms
from remem_executor.plans import Plan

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
COSTS = Gauge("remem_costs", "Fees, spread, slippage and funding so far, in the quote asset")
HALTED = Gauge("remem_halted", "1 while the drawdown limit halts trading")
PAUSED = Gauge("remem_paused", "1 while the user has paused trading")
_BY_PORTFOLIO = {
    name: Gauge(f"remem_portfolio_{name}", meaning, ["portfolio"])
    for name, meaning in {
        "return": "Net return since the portfolio started",
        "drawdown": "How far equity is below its peak",
        "exposure": "The part of equity that is invested, longs less shorts",
        "leverage": "The sizes of all positions, long and short, over equity",
        "costs": "Fees, spread, slippage and funding so far, in the quote asset",
        "funding": "Funding paid so far, less received, in the quote asset",
        "liquidation_distance": "How far every price must go against it for a liquidation, up to 1",
        "liquidations": "Liquidations so far",
        "fills": "Fills so far",
        "halted": "1 while the drawdown limit halts it",
        "paused": "1 while the user has paused it",
        "failing": "1 while its strategy gives no usable answer",
    }.items()
}
_PORTFOLIO_WEIGHT = Gauge("remem_portfolio_weight", "A position's part of equity", ["portfolio", "symbol"])

# A counter that first appears at 1 has no increase, so each starts at 0.
for _counter, _labels in (
    (DECISIONS, ("BUY", "SELL", "HOLD")),
    (FILLS, ("BUY", "SELL")),
    (MASKED, ("memory", "strategy", "embedding")),
):
    for _label in _labels:
        _counter.labels(_label)


def count(main: Activity, batch: BarBatch, all_decided: bool) -> None:
    if all_decided:
        LATENCY.observe(max(0, wall_ms() - batch.sent_at) / 1000)
    for decision in main.decisions:
        DECISIONS.labels(decision.action).inc()
        if decision.reason == "late":
            LATE.inc()
        for name in decision.missing:
            MASKED.labels(name).inc()
    for fill in main.fills:
        FILLS.labels(fill.side).inc()


def gauge(states: Mapping[str, PortfolioState], plans: Mapping[str, Plan], failing: Collection[str]) -> None:
    for portfolio, state in states.items():
        EQUITY.labels(portfolio).set(state.equity)
        values = {
            "return": state.equity / float(state.starting_cash) - 1,
            "drawdown": state.drawdown,
            "exposure": state.weight_of(state.invested),
            "leverage": state.weight_of(state.gross),
            "costs": float(state.costs),
            "funding": float(state.funding),
            "liquidation_distance": _liquidation_distance(state, plans[portfolio].rules.broker),
            "liquidations": state.liquidations,
            "fills": state.fills,
            "halted": bool(state.halted),
            "paused": state.paused,
            "failing": portfolio in failing,
        }
        for name, value in values.items():
            _BY_PORTFOLIO[name].labels(portfolio).set(value)
        for symbol, holding in state.holdings.items():
            _PORTFOLIO_WEIGHT.labels(portfolio, symbol).set(state.weight_of(holding.value))
    if main := states.get(MAIN):
        for symbol, holding in main.holdings.items():
            WEIGHT.labels(symbol).set(main.weight_of(holding.value))
        DRAWDOWN.set(main.drawdown)
        COSTS.set(float(main.costs))
        HALTED.set(bool(main.halted))
        PAUSED.set(main.paused)


def _liquidation_distance(state: PortfolioState, broker: BrokerSettings) -> float:
    distance = CrossMargin(state, broker).distance if state.is_margin else None
    return 1.0 if distance is None else min(distance, 1.0)


def forget(retired: Collection[str]) -> None:
    """The next `gauge` sets those of the others again."""
    for each in (EQUITY, _PORTFOLIO_WEIGHT, *_BY_PORTFOLIO.values()) if retired else ():
        each.clear()
