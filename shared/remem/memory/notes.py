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
    symbols = [exchange_spelling(symbol) for symbol in note.symbols]
    texts = passages_of(written_text(note.text))
    return [note.model_copy(update={"text": text, "symbols": symbols}) for text in texts]


def written_text(text: str) -> str:
    """Without a terminal's codes. Raises `UserError` if it is empty or too long for a note."""
    if len(text) > MAX_NOTE_CHARACTERS:
        raise UserError(f"A note may hold {MAX_NOTE_CHARACTERS:,} characters. Split it into several.")
    text = re.sub(r"\r\n?", "\n", re.sub(CONTROL_CODES, "", text))
    if not text.strip():
        raise UserError("The note is empty. Write something in it.")
    return text


def passages_of(text: str) -> list[str]:
    texts: list[str] = []
    for paragraph in re.split(r"\n\s*\n", text):
        for piece in textwrap.wrap(paragraph, _PASSAGE):
            if texts and len(texts[-1]) + len(piece) < _PASSAGE:
                texts[-1] += f"\n{piece}"
            else:
                texts.append(piece)
    return texts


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
