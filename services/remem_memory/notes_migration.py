"""Upgrades the notes of earlier releases, which sank through the layers and lay in unrelated passages."""

import json
import re
import sqlite3
from collections import defaultdict
from itertools import pairwise
from typing import Any

Body = dict[str, Any]

_PASSAGE = 900
_LAYERS = ("short", "middle", "long")
_DEMOTED_FROM = {"to short": "middle", "to middle": "long"}
_OVERFLOW = re.compile(r"it goes on in memory (\d+(?:, \d+)*)")


def upgrade_notes(connection: sqlite3.Connection) -> None:
    """Each note becomes one, goes back to the layer that it was given, and lasts from the store's present."""
    query = "SELECT body FROM memories WHERE kind = 'note' AND json_valid(body) ORDER BY id"
    stored = [json.loads(body) for (body,) in connection.execute(query)]
    now = connection.execute("SELECT value FROM meta WHERE key = 'now'").fetchone()
    for passages in _live_notes(stored):
        layer = max(map(_highest_layer, passages), key=_LAYERS.index)
        renewed_at = max(int(now[0]) if now else 0, *(each["known_at"] for each in passages))
        if len(passages) > 1:
            _join(connection, passages)
        for each in passages:
            body = json.dumps(each | {"layer": layer, "renewed_at": renewed_at})
            kind = "passage" if each.get("part_of") else "note"
            update = "UPDATE memories SET kind = ?, layer = ?, body = ? WHERE id = ?"
            connection.execute(update, (kind, layer, body, each["id"]))


def _live_notes(stored: list[Body]) -> list[list[Body]]:
    """The passages of each, in the order of reading. One that was given other readers is a note apart."""
    places: dict[int, tuple[int, ...]] = {}
    """The id that its note began with, and then what it sorts by."""
    for before, each in zip([None, *stored], stored, strict=False):
        key = each["id"]
        goes_on = before is not None and _was_cut(before, each)
        places.setdefault(key, (*places[key - 1][:-1], key) if goes_on else (key, key))
        for _, event, detail in each["history"]:
            if event == "corrected" and (overflow := _OVERFLOW.match(detail)):
                later = [other for other in map(int, overflow[1].split(", ")) if other > key]
                places |= {other: (*places[key], other) for other in later}
    notes = defaultdict(list)
    for each in sorted(stored, key=lambda each: places[each["id"]]):
        if each["ended_at"] is None:
            notes[places[each["id"]][0], each["character"], *each["symbols"]].append(each)
    return list(notes.values())


def _was_cut(before: Body, after: Body) -> bool:
    """They were stored together, and the second begins with what would not have fitted in the first."""
    together = after["id"] == before["id"] + 1 and all(before[k] == after[k] for k in ("known_at", "source"))
    return together and len(before["text"]) + len(after["text"].partition("\n")[0]) >= _PASSAGE


def _highest_layer(note: Body) -> str:
    left = [_DEMOTED_FROM[detail] for _, event, detail in note["history"] if event == "demoted"]
    return str(max([note["layer"], *left], key=_LAYERS.index))


def _join(connection: sqlite3.Connection, passages: list[Body]) -> None:
    first, texts = passages[0], [each["text"].replace("\n", "\n\n") for each in passages]
    first["whole"] = texts[0] + "".join(_gap(before, after) + after for before, after in pairwise(texts))
    for each in passages[1:]:
        each["part_of"] = first["id"]
    connection.executemany("DELETE FROM note_words WHERE rowid = ?", [(each["id"],) for each in passages])
    connection.execute("INSERT INTO note_words (rowid, text) VALUES (?, ?)", (first["id"], first["whole"]))


def _gap(before: str, after: str) -> str:
    """A paragraph was cut where its next word would not fit."""
    is_full = len(before.rpartition("\n")[2]) + len(after.partition(" ")[0]) >= _PASSAGE
    return " " if is_full else "\n\n"
