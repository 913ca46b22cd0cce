"""Tokens with a scope. Only their hashes are kept, in a file that the command and the gateway share."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from remem.contracts.common import Message
from remem.errors import UserError
from remem.home import Home, write_atomically
from remem.times import wall_ms

PREFIX = "remem_"
MOST_TOKENS = 1_000

TokenScope = Literal["portfolio", "read"]


class ScopedToken(Message):
    id: str
    """Names it in lists, and is no secret."""
    scope: TokenScope
    portfolio: str | None
    label: str
    created_at: int


class _TokenFile(BaseModel):
    format: Literal[1] = 1
    by_hash: dict[str, ScopedToken] = {}


class Tokens:
    def __init__(self, home: Home) -> None:
        self._path, self._content, self._file = home.scoped_tokens, b"{}", _TokenFile()

    def create(self, portfolio: str | None, label: str = "") -> tuple[ScopedToken, str]:
        """Without a portfolio it is read-only. The text that is returned can never be had again."""
        scope: TokenScope = "portfolio" if portfolio else "read"
        token = ScopedToken(
            id=secrets.token_hex(4), scope=scope, portfolio=portfolio, label=label, created_at=wall_ms()
        )
        text = f"{PREFIX}{token.id}_{secrets.token_urlsafe(24)}"
        with self._changing() as by_hash:
            if len(by_hash) >= MOST_TOKENS:
                raise UserError(f"There are {MOST_TOKENS:,} tokens, which is the limit. Revoke some.")
            by_hash[_hash_of(text)] = token
        return token, text

    def all(self) -> list[ScopedToken]:
        """Oldest first."""
        return list(self._current().by_hash.values())

    def find(self, text: str) -> ScopedToken | None:
        return self._current().by_hash.get(_hash_of(text))

    def revoke(self, is_meant: Callable[[ScopedToken], bool]) -> list[ScopedToken]:
        with self._changing() as by_hash:
            return [by_hash.pop(key) for key, token in list(by_hash.items()) if is_meant(token)]

    def _current(self) -> _TokenFile:
        """Read anew each time, so that a token is refused from the moment that it is revoked."""
        try:
            content = self._path.read_bytes() if self._path.exists() else b"{}"
            if content != self._content:
                self._file, self._content = _TokenFile.model_validate_json(content), content
        except (OSError, ValidationError):
            raise UserError(f"{self._path} cannot be read. Delete it, and make new tokens.") from None
        return self._file

    @contextmanager
    def _changing(self) -> Iterator[dict[str, ScopedToken]]:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), mode=0o600):
                yield (by_hash := dict(self._current().by_hash))
                if by_hash != self._file.by_hash:
                    write_atomically(
                        self._path, _TokenFile(by_hash=by_hash).model_dump_json().encode(), mode=0o600
                    )
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror}. Check the disk and the permissions."
            ) from None


def _hash_of(text: str) -> str:
    """A token is too random to guess, so a quick hash will do."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
