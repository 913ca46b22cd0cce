"""Notes: the memories that are made of words."""

import re

from remem.contracts.feed import NewsItem
from remem.contracts.memory import Note
from remem_memory.layers import RULES
from remem_memory.records import Record

_WORD = re.compile(r"[+-]?\d+(?:[.,]\d+)*|\w+")


def news_note(item: NewsItem) -> Note:
    return Note(
        kind=item.kind,
        layer="short" if item.kind == "headline" else "middle",
        text=item.text,
        known_at=item.known_at,
        symbols=item.symbols,
        source=item.source,
    )


def note_record(note: Note, now: int) -> Record:
    known_at = now if note.known_at is None else note.known_at
    return Record(
        kind=note.kind,
        layer=note.layer,
        time=known_at,
        known_at=known_at,
        symbols=tuple(note.symbols),
        character=note.character,
        source=note.source,
        text=note.text,
        since=known_at,
        importance=RULES[note.layer].start,
    )


def words(text: str) -> list[str]:
    """Numbers keep their sign and their decimals."""
    return _WORD.findall(text.casefold())
