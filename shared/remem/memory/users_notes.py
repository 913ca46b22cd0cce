"""A user's own notes: adding, correcting and removing them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from remem.contracts.memory import Note, NoteChange
from remem.errors import UserError
from remem.memory.layers import RULES
from remem.memory.notes import note_record, passages
from remem.memory.records import Record
from remem.memory.repository import MemoryRepository
from remem.symbols import split_symbol
from remem.text import first_few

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
        """A passage that the user has just given is not stored again."""
        records = [note_record(passage, now) for note in notes for passage in passages(note)]
        recent = self._recent(now)
        added = []
        for record in records:
            self._layers.place(record)
            stored = recent.get(_content(record))
            if stored is None:
                stored = self._repository.add(record)
            elif stored.layer != record.layer:
                stored = recent[_content(record)] = self.correct(stored, NoteChange(layer=record.layer), now)
            added.append(stored)
        return added

    def correct(self, note: Record, change: NoteChange, now: int) -> Record:
        """It keeps its id and its age. Text past one passage goes into further notes."""
        _require_correctable(note)
        corrected, overflow = self._changed(note, change, now)
        if not (differences := _differences(note, corrected)) and not overflow:
            return note
        if (twin := self._repository.find(corrected.key)) and twin is not note:
            raise UserError(f"Memory {twin.id} already says this. Remove memory {note.id} instead.")
        if overflow:
            ids = ", ".join(str(each.id) for each in self.add(overflow, now))
            differences.insert(0, f"it goes on in memory {ids}")
        corrected.log(now, "corrected", "; ".join(differences))
        self._repository.replace(note, corrected)
        return corrected

    def remove(self, record: Record, now: int) -> None:
        """It stays readable for the debates that cited it."""
        if record.kind == "episode":
            raise UserError(
                f"Memory {record.id} is an episode, a record of the market, and only notes can be removed."
            )
        if record.live:
            self._layers.end(record, now, "removed", "by the user")
            self._repository.update(record)

    def _recent(self, now: int) -> dict[tuple[object, ...], Record]:
        oldest = now - self._layers.days(_REPEAT_WITHIN_DAYS)
        return {
            _content(record): record
            for record in self._repository.records.values()
            if record.kind == "note" and oldest <= record.known_at <= now
        }

    def _changed(self, note: Record, change: NoteChange, now: int) -> tuple[Record, list[Note]]:
        corrected = replace(note)
        if change.symbols is not None:
            corrected.symbols = tuple(change.symbols)
        if change.character is not None:
            corrected.character = change.character or None
        if change.layer not in (None, note.layer) and self._layers.layered:
            corrected.layer, corrected.since = change.layer, max(note.since, now)
            corrected.importance, corrected.recency = RULES[change.layer].start, 1.0
        if change.text in (None, note.text):
            return corrected, []
        whole = Note(
            kind="note",
            layer=corrected.layer,
            text=change.text,
            symbols=list(corrected.symbols),
            character=corrected.character,
            source=corrected.source,
        )
        first, *overflow = passages(whole)
        corrected.text = first.text
        return corrected, overflow


def _content(record: Record) -> tuple[object, ...]:
    return record.kind, record.text, frozenset(record.symbols), record.character, record.source


def _require_correctable(record: Record) -> None:
    if record.kind != "note":
        raise UserError(
            f"Memory {record.id} is of the kind {record.kind}. Only your own notes can be corrected."
        )
    if not record.live:
        raise UserError(f"Memory {record.id} is no longer in use. Add the corrected text as a new note.")


def _differences(old: Record, new: Record) -> list[str]:
    """What the note was, in each respect in which it has changed."""
    earlier = {
        f"it was about {', '.join(old.symbols) or 'the whole market'}": old.symbols != new.symbols,
        f"it was for {old.character or 'everyone'}": old.character != new.character,
        f"it was in the {old.layer} layer": old.layer != new.layer,
        f"it said: {old.text[:_EARLIER_TEXT_KEPT]}": old.text != new.text,
    }
    return [description for description, has_changed in earlier.items() if has_changed]
