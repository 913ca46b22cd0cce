"""Backtests `debate` and `model`. Their prompts show the portfolio, so the two advance in turn."""

from collections import defaultdict
from functools import partial

from remem.contracts.executor import Holdings
from remem.contracts.reasoning import Advice, DebateUpdate
from remem.debate.forums import Forum
from remem.debate.protocol import Transcript
from remem.market.frame import FeatureFrame
from remem.strategies.base import Strategy, traits_of
from remem.strategies.context import Supplies, TradingRules
from remem.strategies.forums import own_forum
from remem.strategies.holdings import holdings_of
from remem.strategies.posted import post
from remem.turns.speaker import TurnSpeaker
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.backtest.run import Run
from remem_lab.backtest.simulation import Simulation

_PORTFOLIO = "(backtest)"
"""No portfolio of the settings can have this name."""


def forum_of(strategy: Strategy, llm: str) -> Forum:
    """The debate that a strategy reads in a backtest."""
    return own_forum(strategy, _PORTFOLIO, llm) if traits_of(strategy).holds_own_debate else Forum(llm=llm)


def simulate_debate(
    strategy: Strategy, data: PastMarket, rules: TradingRules, replay: HistoricalReplay
) -> Run:
    advice: dict[str, list[Advice]] = defaultdict(list)
    simulation = Simulation(strategy, data, rules, Supplies(advice=advice))
    replay.run_own_debate(
        forum_of(strategy, ""),
        *_frames_and_start(data),
        holdings=partial(_holdings_at, simulation),
        listed=lambda time: data.listing(time).symbols,
        advise=lambda each: advice[each.verdict.symbol].append(each),
    )
    return simulation.finish(replay.report)


def simulate_turns(
    strategy: Strategy,
    data: PastMarket,
    rules: TradingRules,
    replay: HistoricalReplay,
    llm: str,
    speaker: TurnSpeaker,
) -> Run:
    simulation, scores = Simulation(strategy, data, rules), dict[int, dict[str, float]]()

    def hear(update: DebateUpdate, transcript: Transcript | None) -> None:
        if update.answer:
            post(simulation.engine.account, update.answer)
        if transcript and transcript.answer and transcript.has_a_round:
            scores[transcript.agenda.time] = transcript.answer.scores

    replay.run_turns(
        forum_of(strategy, llm),
        *_frames_and_start(data),
        speaker,
        holdings=partial(_holdings_at, simulation),
        listed=lambda time: data.listing(time).symbols,
        trial=data.trial,
        hear=hear,
    )
    run = simulation.finish(replay.report)
    run.forecasts = scores or None
    return run


def _frames_and_start(data: PastMarket) -> tuple[list[FeatureFrame], int]:
    times = data.grid.times
    frames = [frame[: int(frame.known_at.searchsorted(times[-1], "right"))] for frame in data.frames()]
    return frames, int(times[0]) - data.timescale.interval


def _holdings_at(simulation: Simulation, time: int) -> Holdings:
    simulation.advance(time)
    return holdings_of(simulation.engine.account, simulation.run.executions)
