"""Debates, the characters who hold them, and what they cost."""

from fastapi import APIRouter

from remem.contracts.common import Page
from remem.contracts.memory import Memory
from remem.contracts.reasoning import CharacterRecord, Debate, Spending
from remem_gateway.optional_calls import if_available
from remem_gateway.problems import found
from remem_gateway.routes.downloads import JsonLinesFile, json_lines_file
from remem_gateway.routes.parameters import Cursor, Id, Limit, Owners, Period, Symbol
from remem_gateway.views import public

router = APIRouter(tags=["Debates"])


class Transcript(Debate):
    memories: list[Memory]
    unavailable: list[str]


@router.get("/debates", response_model=public(Page[Debate]))
async def debates(
    peers: Owners, period: Period, symbol: Symbol = None, limit: Limit = 20, cursor: Cursor = None
) -> Page[Debate]:
    """Each with its opinions, its verdicts and, one horizon later, their reviews."""
    return await peers.reasoning.debates(symbol, period.start, period.end, limit, cursor)


@router.get("/debates/export", response_class=JsonLinesFile)
async def export_debates(peers: Owners) -> JsonLinesFile:
    """Every reviewed debate with its prompts, replies and outcomes, one JSON object a line."""
    return await json_lines_file("debates.jsonl", peers.reasoning.export_debates)


@router.get("/debates/{id}", response_model=public(Transcript))
async def debate(peers: Owners, id: Id) -> Transcript:
    """One debate, with the memories that it cited."""
    held = found(await peers.reasoning.debate(id), f"debate {id}")
    cited = dict.fromkeys(memory for opinion in held.opinions for memory in opinion.cited)
    memories = await if_available(peers.memory.lookup(list(cited)))
    unavailable = ["memories"] if memories is None else []
    return Transcript(**dict(held), memories=memories or [], unavailable=unavailable)


@router.get("/characters", response_model=public(Page[CharacterRecord]))
async def characters(peers: Owners) -> Page[CharacterRecord]:
    """Who debates, and the record that weights each one's vote."""
    return Page(items=await peers.reasoning.characters())


@router.get("/spending", response_model=public(Spending))
async def spending(peers: Owners) -> Spending:
    """Calls, tokens and dollars spent on language models, beside the daily budget."""
    return await peers.reasoning.spending()
