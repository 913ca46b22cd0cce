"""Notes: the memories that are made of words."""

import re
import textwrap

from remem.contracts.feed import NewsItem
from remem.contracts.memory import Note
from remem.errors import UserError
from remem.memory.layers import RULES
from remem.memory.records import Record
from remem.symbols import exchange_spelling
from remem.text import CONTROL_CODES

MAX_NOTE_CHARACTERS = 200_000
_PASSAGE = 900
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


def passages(note: Note) -> list[Note]:
    """A long report in pieces, each short enough to embed and to quote in a prompt."""
    if len(note.text) > MAX_NOTE_CHARACTERS:
        raise UserError(f"A note may hold {MAX_NOTE_CHARACTERS:,} characters. Split it into several.")
    texts: list[str] = []
    for paragraph in re.split(r"\n\s*\n", re.sub(CONTROL_CODES, "", note.text)):
        for piece in textwrap.wrap(paragraph, _PASSAGE):
            if texts and len(texts[-1]) + len(piece) < _PASSAGE:
                texts[-1] += f"\n{piece}"
            else:
                texts.append(piece)
    if not any(text.strip() for text in texts):
        raise UserError("The note is empty. Write something in it.")
    symbols = [exchange_spelling(symbol) for symbol in note.symbols]
    return [note.model_copy(update={"text": text, "symbols": symbols}) for text in texts]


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
