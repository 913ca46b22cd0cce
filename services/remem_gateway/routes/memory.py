"""Browsing, searching and editing memory."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from remem.contracts.common import Message, Page
from remem.contracts.memory import (
    Census,
    Edit,
    Kind,
    Layer,
    Matches,
    Memory,
    MemoryDetail,
    MemoryEvent,
    MemoryFilter,
    MemoryStats,
    Note,
    NoteChange,
    Pace,
    Search,
)
from remem.errors import UserError
from remem.text import decode
from remem_gateway.routes.downloads import JsonLinesFile, json_lines_file
from remem_gateway.routes.parameters import NEEDS_TOKEN, Cursor, Id, Limit, Moment, Owners, Symbol, moment
from remem_gateway.routes.problems import found
from remem_gateway.views import public

router = APIRouter(prefix="/memories", tags=["Memory"])

_Name = Annotated[str, Field(min_length=1, max_length=80)]
_MOST_LINES = 1_000_000
_EXPORTED_LINES = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}


class NewNote(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    text: str = Field(min_length=1)
    layer: Layer = Field(default="middle", description="It lasts 7, 90 or 365 days")
    kind: Literal["note"] = "note"
    symbols: list[_Name] = Field(default=[], max_length=200, description="Empty for the whole market")
    character: _Name | None = Field(default=None, description="Only this character will recall it")
    source: _Name = "user"


class Correction(BaseModel):
    """A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    text: str | None = Field(default=None, min_length=1)
    layer: Layer | None = Field(default=None, description="It lasts 7, 90 or 365 days from now")
    symbols: list[_Name] | None = Field(
        default=None, max_length=200, description="Empty for the whole market"
    )
    character: _Name | None = Field(default=None, description="Null for everyone")


class MemoryWithHistory(Memory):
    history: list[MemoryEvent]


class Imported(Message):
    added: int


async def _filter(
    layer: Layer | None = None,
    kind: Kind | None = None,
    symbol: Symbol = None,
    character: Annotated[str | None, Query(max_length=80)] = None,
    timescale: Annotated[
        Pace | None,
        Query(
            description="Slow episodes are of days, and look a week ahead. Relative ones are of the panel's "
            "rounds, and are listed only when asked for"
        ),
    ] = None,
) -> MemoryFilter:
    return MemoryFilter(
        layer=layer, kind=kind, symbol=symbol, character=character or None, timescale=timescale
    )


Where = Annotated[MemoryFilter, Depends(_filter)]


@router.get("", response_model=public(Page[Memory]))
async def memories(peers: Owners, where: Where, limit: Limit = 100, cursor: Cursor = None) -> Page[Memory]:
    """The live memories. A `symbol` keeps the notes on the whole market too."""
    return await peers.memory.memories(where, limit, cursor)


@router.post("", response_model=public(Page[Memory]), status_code=201, dependencies=NEEDS_TOKEN)
async def add_note(peers: Owners, note: NewNote) -> Page[Memory]:
    """Give the characters a note or a report of your own. It is known from now, in market time.

    However long, it is one note. One that was just added is not stored again, but lasts anew."""
    return Page(items=await peers.memory.add_notes([Note(**dict(note))]))


@router.get("/search", response_model=public(Matches))
async def search(
    peers: Owners,
    where: Where,
    q: Annotated[str | None, Query(max_length=2_000, description="Words to look for")] = None,
    like: Symbol = None,
    at: Moment = None,
    as_of: Moment = None,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Matches:
    """The best matches first, each with its score's parts, and how many there are in all.

    Give `q` for notes, or `like` for the episodes nearest to that symbol's market `at` a time (default:
    now). Only what was known by `as_of` is found, which by default is that same time. Notes are found by
    meaning if there is an embedding model, and otherwise by their words."""
    text = (q or "").strip() or None
    if bool(text) == bool(like):
        raise UserError("Search by q=WORDS or by like=SYMBOL, one of the two.")
    wanted = Search(
        text=text,
        like_symbol=like,
        like_time=moment(at),
        as_of=moment(as_of),
        where=where,
        limit=limit,
        skip=max(cursor or 0, 0),
    )
    return await peers.memory.search(wanted)


@router.get("/stats", response_model=public(MemoryStats))
async def stats(peers: Owners) -> MemoryStats:
    """How many memories each layer and kind holds."""
    return await peers.memory.stats()


@router.get("/layers", response_model=public(Census))
async def layers(peers: Owners) -> Census:
    """How full each layer has been over time, and how the memories in it fade."""
    return await peers.memory.census()


@router.get("/edits", response_model=public(Page[Edit]))
async def edits(peers: Owners, limit: Limit = 100, cursor: Cursor = None) -> Page[Edit]:
    """What Refine merged, condensed and retired."""
    return await peers.memory.edits(limit, cursor)


@router.post("/edits/{id}/undo", response_model=public(Edit), dependencies=NEEDS_TOKEN)
async def undo(peers: Owners, id: Id) -> Edit:
    """Take one of Refine's edits back."""
    return found(await peers.memory.undo(id), f"edit {id}")


@router.get("/export", response_class=JsonLinesFile)
async def export_memories(peers: Owners) -> JsonLinesFile:
    """Every live memory, one JSON object a line. Relative episodes are left out."""
    return await json_lines_file("memories.jsonl", peers.memory.export_memories)


@router.post("/import", dependencies=NEEDS_TOKEN, openapi_extra=_EXPORTED_LINES)
async def import_memories(peers: Owners, request: Request) -> Imported:
    """Add the lines of an export, all or none. Memories that are already here are skipped."""
    text, _ = await asyncio.to_thread(decode, await request.body())
    if text.count("\n") > _MOST_LINES:
        raise UserError(
            f"An import may hold {_MOST_LINES:,} lines. Send a file from memories/export, in parts."
        )
    lines = [line for line in text.split("\n") if line.strip()]
    return Imported(added=await peers.memory.import_memories(lines))


@router.get("/{id}", response_model=public(MemoryWithHistory))
async def memory(peers: Owners, id: Id) -> MemoryWithHistory:
    """One memory, with what has happened to it."""
    return _with_history(await peers.memory.memory(id), id)


@router.patch("/{id}", response_model=public(MemoryWithHistory), dependencies=NEEDS_TOKEN)
async def correct_note(peers: Owners, id: Id, correction: Correction) -> MemoryWithHistory:
    """Correct one of your own notes. It keeps its id, and its history keeps what it said before."""
    fields = correction.model_dump(exclude_none=True)
    if "character" in correction.model_fields_set:
        fields["character"] = correction.character or ""
    if not fields:
        raise UserError("Give what to correct: text, symbols, character or layer.")
    return _with_history(await peers.memory.correct_note(id, NoteChange(**fields)), id)


@router.delete("/{id}", response_model=public(MemoryWithHistory), dependencies=NEEDS_TOKEN)
async def remove_note(peers: Owners, id: Id) -> MemoryWithHistory:
    """Take a note, a headline or a lesson out of use. The debates that cited it can still show it."""
    return _with_history(await peers.memory.remove_note(id), id)


def _with_history(answer: MemoryDetail | None, id: int) -> MemoryWithHistory:
    detail = found(answer, f"memory {id}")
    return MemoryWithHistory(**dict(detail.memory), history=detail.history)
