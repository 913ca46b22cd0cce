"""What a result says of its agent."""

from collections.abc import Iterator
from typing import Any

from remem.policy.rl.agent import Agent
from remem.strategies.data import MarketData
from remem.times import interval_name, iso
from remem_lab.backtest.run import Run

_BARS_A_RARE_FILL = 5_000


def describe_agent(agent: Agent) -> dict[str, Any]:
    card = agent.card
    return {
        "kind": "rl",
        "name": agent.name,
        "interval": interval_name(card.interval),
        "from": iso(card.start),
        "to": iso(card.end),
        "embedder": card.embedder.name,
        **card.model_dump(mode="json", include={"symbols", "bars", "speakers", "fee_bps", "seed", "updates"}),
    }


def agent_warnings(agent: Agent, run: Run, data: MarketData) -> Iterator[str]:
    card, advice = agent.card, [each for symbol in run.grid.symbols for each in data.advice(symbol)]
    if others := sorted(
        {each.embedder for each in advice if each.embedding and not card.embedder.made(each)}
    ):
        yield (
            f"The agent learnt from embeddings by {card.embedder.name or 'no embedder'}, and these are by "
            f"{others[0]}, so it saw no signals. Set [embedding] as it was in training, or train again."
        )
    elif {each.speaker_kind for each in advice}.difference(card.speakers):
        learnt, heard = "the rules", "a language model"
        if "rules" not in card.speakers:
            learnt, heard = heard, learnt
        yield f"The agent learnt from the signals of {learnt}, and here {heard} spoke."
    fills, bars = len(run.executions), int(run.grid.has_bar.sum())
    if fills * _BARS_A_RARE_FILL < bars:
        yield (
            f"The agent traded on {fills:,} of {bars:,} bars, so a few chance draws may decide this result. "
            "Where fees outweigh any edge, PPO learns to Hold whatever it has."
        )
