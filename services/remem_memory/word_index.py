"""Finds notes by their words, with SQLite's full-text search."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from remem.memory.records import Record
from remem.runtime.database import Database

WORDS_MIGRATION = """
    CREATE VIRTUAL TABLE note_words USING fts5(text, tokenize = 'porter unicode61 remove_diacritics 2');
    INSERT INTO note_words (rowid, text)
    SELECT id, json_extract(body, '$.text') FROM memories WHERE kind != 'episode' AND ended_at IS NULL
"""

_MOST_WORDS = 64
_BETWEEN_WORDS = re.compile(r"[\s\x00-\x1f;]+|,(?!\d)")
_FILLER = re.compile(
    r"an?|the|and|or|of|to|in|on|at|by|for|from|with|about|is|are|was|were|be|it|its|this|that|what", re.I
)
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
"""Thai, Japanese, Chinese and Korean, in which no space marks where a word ends."""


class WordIndex:
    """It holds the live notes. Callers hold the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def discard(self, ids: Collection[int]) -> None:
        self._database.executemany("DELETE FROM note_words WHERE rowid = ?", [(key,) for key in ids])

    def include(self, notes: Sequence[Record]) -> None:
        self._database.executemany(
            """INSERT INTO note_words (rowid, text) SELECT ?, ?
               WHERE NOT EXISTS (SELECT 1 FROM note_words WHERE rowid = ?)""",
            [(note.id, note.full_text, note.id) for note in notes],
        )

    def relevancies(self, query: str) -> dict[int, float]:
        """By id, the share of the query's words that a note holds. A rare word counts for more."""
        notes = self._database.scalar("SELECT count(*) FROM note_words")
        holders = [self._holders(word) for word in _words_of(query)]
        weights = [math.log(2 + notes / max(len(ids), 1)) for ids in holders]
        found: dict[int, float] = defaultdict(float)
        for ids, weight in zip(holders, weights, strict=True):
            for key in ids:
                found[key] += weight
        total = sum(weights)
        return {key: min(weight / total, 1.0) for key, weight in found.items()}

    def _holders(self, word: str) -> list[int]:
        if _UNSPACED.search(word):
            rows = self._database.execute("SELECT rowid FROM note_words WHERE instr(text, ?)", (word,))
        else:
            # In quotes, AND, NEAR, a colon or a star is text and no operator.
            phrase = '"' + word.replace('"', '""') + '"'
            rows = self._database.execute("SELECT rowid FROM note_words WHERE note_words MATCH ?", (phrase,))
        return [key for (key,) in rows]


def _words_of(query: str) -> list[str]:
    words = [word for word in dict.fromkeys(_BETWEEN_WORDS.split(query)) if any(map(str.isalnum, word))]
    telling = [word for word in words if not _FILLER.fullmatch(word)]
    return (telling or words)[:_MOST_WORDS]
