"""The browsers that are signed in. Each has a cookie of its own, so one can sign out and the others stay."""

import sqlite3
from contextlib import suppress
from typing import NamedTuple

from remem.runtime.database import Database
from remem.times import DAY, wall_ms

SESSIONS_TABLE = """
    CREATE TABLE sessions (key TEXT PRIMARY KEY, token_id TEXT, expires_at INTEGER NOT NULL);
"""
LIFETIME_MS = 90 * DAY
MOST_SESSIONS = 1_000
"""For each token, so that a link's holders cannot crowd the owner out. The oldest makes room."""


class BrowserSession(NamedTuple):
    token_id: str | None
    """Of the read-only link that signed it in. None for the owner."""
    expires_at: int


class Sessions:
    """A key is a digest of a cookie. Only what is listed is signed in, so a lost store signs everyone out."""

    def __init__(self, store: Database) -> None:
        self._store = store
        rows = store.execute("SELECT key, token_id, expires_at FROM sessions ORDER BY rowid")
        self._by_key = {key: BrowserSession(token_id, expires_at) for key, token_id, expires_at in rows}

    def find(self, key: str) -> BrowserSession | None:
        session = self._by_key.get(key)
        return session if session and session.expires_at > wall_ms() else None

    def begin(self, key: str, token_id: str | None) -> None:
        """On a full disk it lasts until the gateway stops: the owner must still get in."""
        now = wall_ms()
        of_this_token = [old for old, each in self._by_key.items() if each.token_id == token_id]
        expired = [old for old, each in self._by_key.items() if each.expires_at <= now]
        self._by_key[key] = session = BrowserSession(token_id, now + LIFETIME_MS)
        with suppress(sqlite3.Error):
            self.end(*expired, *of_this_token[: 1 - MOST_SESSIONS])
            self._store.execute("INSERT INTO sessions VALUES (?, ?, ?)", (key, *session))

    def end(self, *keys: str) -> None:
        """They end at once. Raises if the store cannot be told, since a restart would bring them back."""
        if ended := [(key,) for key in keys if self._by_key.pop(key, None)]:
            with self._store.transaction():
                self._store.executemany("DELETE FROM sessions WHERE key = ?", ended)
