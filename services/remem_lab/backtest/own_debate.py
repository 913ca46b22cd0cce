"""Backtests the `debate` strategy. Its debates see the portfolio, so the two advance in turn."""

from collections import defaultdict

from remem.contracts.executor import Holdings
from remem.contracts.reasoning import Advice
from remem.debate.forums import Forum
from remem.strategies.base import Strategy, traits_of
from remem.strategies.context import Supplies, TradingRules
from remem.strategies.debate import holdings_of
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.backtest.run import Run
from remem_lab.backtest.simulation import Simulation

_PORTFOLIO = "(backtest)"
"""No portfolio of the settings can have this name."""


def forum_of(strategy: Strategy, llm: str) -> Forum:
    """The debate that a strategy reads in a backtest."""
    return Forum(_PORTFOLIO, llm, strategy.every) if traits_of(strategy).holds_own_debate else Forum(llm=llm)


def simulate_debate(
    strategy: Strategy, data: PastMarket, rules: TradingRules, replay: HistoricalReplay
) -> Run:
    advice: dict[str, list[Advice]] = defaultdict(list)
    simulation, times = Simulation(strategy, data, rules, Supplies(advice=advice)), data.grid.times

    def holdings(time: int) -> Holdings:
        simulation.advance(time)
        return holdings_of(simulation.engine.account)

    frames = [frame[: int(frame.known_at.searchsorted(times[-1], "right"))] for frame in data.frames()]
    replay.run_own_debate(
        forum_of(strategy, ""),
        frames,
        int(times[0]) - data.timescale.interval,
        holdings=holdings,
        listed=lambda time: data.listing(time).symbols,
        advise=lambda each: advice[each.verdict.symbol].append(each),
    )
    return simulation.finish(replay.report)
