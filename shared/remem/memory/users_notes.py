"""A user's own notes: adding, correcting and removing them.

Each passage of a long note is a record, so that it is embedded and recalled by itself. The first holds the
whole text, and is the only one that the user deals with.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq

from remem.contracts.memory import Layer, Note, NoteChange
from remem.errors import UserError
from remem.memory.layers import RULES
from remem.memory.notes import note_record, passages_of, written_text
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository
from remem.symbols import split_symbol
from remem.text import first_few
from remem.times import iso

_REPEAT_WITHIN_DAYS = 2
"""In market time, of which a fast replay lets hours pass between two clicks."""
_EARLIER_TEXT_KEPT = 1_000
_NAMES_LISTED = 12


def known_symbols(written: Sequence[str], symbols: Collection[str]) -> list[str]:
    """As the market spells them. A coin alone will do."""
    spellings = {_bare(split_symbol(symbol)[0]): symbol for symbol in symbols}
    spellings |= {_bare(symbol): symbol for symbol in symbols}
    for symbol in written:
        if _bare(symbol) not in spellings:
            raise UserError(
                f"The bot does not follow {symbol}, so nobody would read the note. "
                f"Give one of {first_few(sorted(symbols), _NAMES_LISTED)}, or no symbol for the whole market."
            )
    return list(dict.fromkeys(spellings[_bare(symbol)] for symbol in written))


def known_character(written: str | None, names: Sequence[str]) -> str | None:
    if not written or written in names:
        return written
    for name in names:
        if name.casefold() == written.casefold():
            return name
    raise UserError(
        f"There is no character {written}. Give one of {first_few(names, _NAMES_LISTED)}, "
        "or none to tell them all."
    )


def _bare(symbol: str) -> str:
    return re.sub(r"[\W_]", "", symbol.upper())


class UsersNotes:
    def __init__(self, repository: MemoryRepository) -> None:
        self._repository, self._layers = repository, repository.layers

    def add(self, notes: Sequence[Note], now: int) -> list[Record]:
        """A note that the user has just given is not stored again, but lasts anew."""
        records = [_saying(note_record(note, now), note.text) for note in notes]
        recent = self._recent(now)
        added = []
        for record in records:
            if stored := recent.get(_content(record)):
                added.append(self.correct(stored, NoteChange(layer=record.layer), now))
            else:
                added.append(self._store(record))
        return added

    def add_exported(self, notes: Sequence[Record]) -> int:
        """Returns how many were new. An older export has a line for each passage."""
        here = {
            (each.known_at, _content(each, text))
            for each in self._repository.records.values()
            if each.kind == "note"
            for text in (each.text, each.full_text)
        }
        new = [_saying(each, each.text) for each in notes if (each.known_at, _content(each)) not in here]
        return sum(self._store(each) is each for each in new)

    def correct(self, note: Record, change: NoteChange, now: int) -> Record:
        """It keeps its id and its date."""
        _require_correctable(note)
        corrected = _changed(note, change)
        if (twin := self._repository.find(corrected.key)) and twin is not note:
            raise UserError(f"Memory {twin.id} already says this. Remove memory {note.id} instead.")
        if differences := _differences(note, corrected):
            corrected.log(now, "corrected", "; ".join(differences))
            self._repository.replace(note, corrected)
            self._store_passages(corrected, now)
            note = corrected
        if change.layer and self._layers.layered:
            self._renew(note, change.layer, now)
        return note

    def remove(self, record: Record, now: int) -> None:
        """Any passage stands for its whole note. All stays readable for the debates that cited it."""
        if record.kind == "episode":
            raise UserError(
                f"Memory {record.id} is an episode, a record of the market, and only notes can be removed."
            )
        if record.live:
            for each in self._passages(record.part_of or record.id):
                self._end(each, now, "by the user")

    def _store(self, note: Record) -> Record:
        if (stored := self._repository.add(note)) is note:
            self._add_passages(note, _later_passages(note))
        return stored

    def _add_passages(self, note: Record, texts: Iterable[str]) -> None:
        for text in texts:
            self._repository.add(replace(note, text=text, whole="", part_of=note.id, history=()))

    def _store_passages(self, note: Record, now: int) -> None:
        """Those that a correction left alone keep their ids, and their embeddings."""
        missing = _later_passages(note)
        for passage in self._passages(note.id)[1:]:
            if passage.text in missing and _content(passage) == _content(note, passage.text):
                missing.remove(passage.text)
            else:
                self._end(passage, now, f"as note {note.id} was corrected")
        self._add_passages(note, missing)

    def _passages(self, note_id: int) -> list[Record]:
        """The live ones, from the first."""
        records = self._repository.records
        return [records[note_id], *(each for each in records.values() if each.part_of == note_id)]

    def _renew(self, note: Record, layer: Layer, now: int) -> None:
        if (layer, now) == (note.layer, note.renewed_at or note.known_at):
            return
        earlier = f"it was in the {note.layer} layer, until {iso(self._layers.next_move(note) or now)}"
        note.log(now, "renewed", earlier)
        for each in self._passages(note.id):
            each.layer, each.renewed_at, each.since = layer, max(each.known_at, now), max(each.since, now)
            each.importance, each.recency = RULES[layer].start, 1.0
            self._repository.update(each)

    def _end(self, record: Record, now: int, why: str) -> None:
        self._layers.end(record, now, "removed", why)
        self._repository.update(record)

    def _recent(self, now: int) -> dict[tuple[object, ...], Record]:
        oldest = now - self._layers.days(_REPEAT_WITHIN_DAYS)
        return {
            _content(record): record
            for record in self._repository.records.values()
            if record.kind == "note" and not record.part_of and oldest <= record.known_at <= now
        }


def _saying(note: Record, text: str) -> Record:
    whole = written_text(text).strip()
    first = passages_of(whole)[0]
    return replace(note, text=first, whole="" if whole == first else whole)


def _later_passages(note: Record) -> list[str]:
    return list(dict.fromkeys(passages_of(note.full_text)))[1:]


def _changed(note: Record, change: NoteChange) -> Record:
    corrected = _saying(note, note.full_text if change.text is None else change.text)
    if change.symbols is not None:
        corrected.symbols = tuple(change.symbols)
    if change.character is not None:
        corrected.character = change.character or None
    return corrected


def _content(record: Record, text: str | None = None) -> tuple[object, ...]:
    return record.kind, text or record.full_text, frozenset(record.symbols), record.character, record.source


def _require_correctable(record: Record) -> None:
    if record.kind != "note":
        raise UserError(
            f"Memory {record.id} is of the kind {record.kind}. Only your own notes can be corrected."
        )
    if record.part_of:
        raise UserError(f"Memory {record.id} is a passage of note {record.part_of}. Correct that note.")
    if not record.live:
        raise UserError(f"Memory {record.id} is no longer in use. Add the corrected text as a new note.")


def _differences(old: Record, new: Record) -> list[str]:
    """What the note was, in each respect in which it has changed."""
    earlier = {
        f"it was about {', '.join(old.symbols) or 'the whole market'}": old.symbols != new.symbols,
        f"it was for {old.character or 'everyone'}": old.character != new.character,
        f"it said: {_from_the_change(old.full_text, new.full_text)}": old.full_text != new.full_text,
    }
    return [description for description, has_changed in earlier.items() if has_changed]


def _from_the_change(old: str, new: str) -> str:
    """A short text whole, and a long one from a little before the first difference."""
    same = sum(1 for _ in takewhile(bool, map(eq, old, new)))
    start = max(min(same - _EARLIER_TEXT_KEPT // 10, len(old) - _EARLIER_TEXT_KEPT), 0)
    end = start + _EARLIER_TEXT_KEPT
    return f"{'…' if start else ''}{old[start:end]}{'…' if end < len(old) else ''}"
