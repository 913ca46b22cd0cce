"""Gathers a decision's whole story from the services that hold its parts."""

import asyncio

from remem.contracts.common import Message
from remem.contracts.executor import Decision
from remem.contracts.feed import FeedApi, fetch_candles
from remem.contracts.memory import Memory
from remem.contracts.peers import Peers
from remem.contracts.reasoning import Debate, ReasoningApi
from remem.market.timescale import Timescale
from remem.money import Money, to_decimal
from remem_gateway.explanations.waterfall import Waterfall, waterfall_of
from remem_gateway.optional_calls import if_available


class Aftermath(Message):
    """What the price did over the horizon after a decision. Changes are fractions of its price."""

    due_at: int
    complete: bool
    time: int
    price: Money
    change: float
    lowest: float
    highest: float


class DecisionStory(Decision):
    waterfall: Waterfall
    memories: list[Memory]
    slow_memories: list[Memory]
    debate: Debate | None
    outcome: Aftermath | None
    unavailable: list[str]


async def tell(decision: Decision, peers: Peers) -> DecisionStory:
    """The parts whose owner does not answer are left empty, and named in `unavailable`."""
    slow_ids = decision.slow.memory_ids if decision.slow else []
    memories, debates, outcomes = await asyncio.gather(
        if_available(peers.memory.lookup([*decision.memory_ids, *slow_ids])),
        if_available(_debate(decision, peers.reasoning)),
        if_available(_aftermath(decision, peers.feed)),
    )
    parts = {"memories": memories, "debate": debates, "outcome": outcomes}
    return DecisionStory(
        **dict(decision),
        waterfall=waterfall_of(decision),
        memories=[each for each in memories or () if each.timescale == "fast"],
        slow_memories=[each for each in memories or () if each.timescale == "slow"],
        debate=debates[0] if debates else None,
        outcome=outcomes[0] if outcomes else None,
        unavailable=[name for name, part in parts.items() if part is None],
    )


async def _debate(decision: Decision, reasoning: ReasoningApi) -> list[Debate]:
    debate = None if decision.debate_id is None else await reasoning.debate(decision.debate_id)
    return [debate] if debate else []


async def _aftermath(decision: Decision, feed: FeedApi) -> list[Aftermath]:
    market = await feed.market()
    due_at = decision.time + Timescale(market.interval).horizon
    candles = await fetch_candles(feed, decision.symbol, market.interval, decision.time, due_at)
    if not candles or not decision.price:
        return []
    price = float(decision.price)
    return [
        Aftermath(
            due_at=due_at,
            complete=market.watermark >= due_at,
            time=int(candles.known_at[-1]),
            price=to_decimal(candles.close[-1]),
            change=candles.close[-1] / price - 1,
            lowest=candles.low.min() / price - 1,
            highest=candles.high.max() / price - 1,
        )
    ]
