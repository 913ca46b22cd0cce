"""Debates, the characters who hold them, and what they cost."""

from typing import Annotated

from fastapi import APIRouter, Query

from remem.contracts.common import Page
from remem.contracts.executor import MAIN
from remem.contracts.memory import Memory
from remem.contracts.reasoning import CharacterRecord, Debate, Exchange, Spending
from remem_gateway.optional_calls import if_available
from remem_gateway.routes.downloads import JsonLinesFile, json_lines_file
from remem_gateway.routes.parameters import Cursor, Id, Limit, Owners, Period, Symbol
from remem_gateway.routes.problems import found
from remem_gateway.views import public

router = APIRouter(tags=["Debates"])

Reader = Annotated[
    str, Query(max_length=50, description="A portfolio that is run by its own debate. Others share one.")
]


class DebateInFull(Debate):
    exchanges: list[Exchange]
    memories: list[Memory]
    forgotten: list[int]
    """The memories that it cited or was shown, and that are no longer stored."""
    unavailable: list[str]


@router.get("/debates", response_model=public(Page[Debate]))
async def debates(
    peers: Owners,
    period: Period,
    symbol: Symbol = None,
    limit: Limit = 20,
    cursor: Cursor = None,
    portfolio: Reader = MAIN,
) -> Page[Debate]:
    """Each with its opinions, its signals (`verdicts`) and, one horizon later, their reviews.

    `failure` says why nothing came of one."""
    return await peers.reasoning.debates(symbol, period.start, period.end, limit, cursor, portfolio)


@router.get("/debates/export", response_class=JsonLinesFile)
async def export_debates(peers: Owners, portfolio: Reader = MAIN) -> JsonLinesFile:
    """Every reviewed debate with its prompts, replies and outcomes, one JSON object a line."""
    return await json_lines_file(
        "debates.jsonl", lambda limit, cursor: peers.reasoning.export_debates(limit, cursor, portfolio)
    )


@router.get("/debates/{id}", response_model=public(DebateInFull))
async def debate(peers: Owners, id: Id) -> DebateInFull:
    """One debate, with its exact prompts and replies and the memories that it cited."""
    held = found(await peers.reasoning.debate(id), f"debate {id}")
    exchanges = await peers.reasoning.exchanges(id)
    cited = dict.fromkeys(memory for opinion in held.opinions for memory in opinion.cited)
    named = cited | dict.fromkeys(memory for each in exchanges for memory in each.memory_ids if memory)
    stored = await if_available(peers.memory.lookup(list(named)))
    return DebateInFull(
        **dict(held),
        exchanges=exchanges,
        memories=[memory for memory in stored or [] if memory.id in cited],
        forgotten=[] if stored is None else sorted(named.keys() - {memory.id for memory in stored}),
        unavailable=["memories"] if stored is None else [],
    )


@router.get("/characters", response_model=public(Page[CharacterRecord]))
async def characters(peers: Owners, portfolio: Reader = MAIN) -> Page[CharacterRecord]:
    """Who debates, and the record that weights each one's vote."""
    return Page(items=await peers.reasoning.characters(portfolio))


@router.get("/spending", response_model=public(Spending))
async def spending(peers: Owners) -> Spending:
    """What each language model has spent, what it has left, and when it next speaks."""
    return await peers.reasoning.spending()
