"""Tokens with a scope. Only their hashes are kept, in a file that the command and the gateway share."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal
from urllib.parse import urlencode

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from remem.contracts.common import Message
from remem.errors import UserError
from remem.home import Home, write_atomically
from remem.times import wall_ms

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
    suggests_a_proxy: bool = False
    """Never unset: revoking the last link must not open every read to those who held it."""


def login_link(url: str, token: str) -> str:
    return f"{url.rstrip('/')}/login?{urlencode({'token': token})}"


class Tokens:
    def __init__(self, home: Home) -> None:
        self._path, self._content, self._file = home.scoped_tokens, b"{}", _TokenFile()

    def create(self, portfolio: str | None, label: str = "") -> tuple[ScopedToken, str]:
        """Without a portfolio it is read-only. The text that is returned can never be had again."""
        scope: TokenScope = "portfolio" if portfolio else "read"
        token = ScopedToken(
            id=secrets.token_hex(4), scope=scope, portfolio=portfolio, label=label, created_at=wall_ms()
        )
        text = f"remem_{token.id}_{secrets.token_urlsafe(24)}"  # as SCOPED_TOKEN finds it
        with self._changing() as file:
            if len(file.by_hash) >= MOST_TOKENS:
                raise UserError(f"There are {MOST_TOKENS:,} tokens, which is the limit. Revoke some.")
            file.by_hash[_hash_of(text)] = token
            file.suggests_a_proxy |= scope == "read"
        return token, text

    def all(self) -> list[ScopedToken]:
        """Oldest first."""
        return list(self._current().by_hash.values())

    def find(self, text: str) -> ScopedToken | None:
        return self._current().by_hash.get(_hash_of(text))

    def by_id(self, token_id: str) -> ScopedToken | None:
        return next((token for token in self.all() if token.id == token_id), None)

    def suggest_a_proxy(self) -> bool:
        """Whether there has been a read-only token or a webhook. Both are for callers from elsewhere."""
        with suppress(UserError):
            return self._current().suggests_a_proxy
        return True

    def note_a_webhook(self) -> None:
        if not self.suggest_a_proxy():
            with self._changing() as file:
                file.suggests_a_proxy = True

    def revoke(self, is_meant: Callable[[ScopedToken], bool]) -> list[ScopedToken]:
        with self._changing() as file:
            return [file.by_hash.pop(key) for key, token in list(file.by_hash.items()) if is_meant(token)]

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
    def _changing(self) -> Iterator[_TokenFile]:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), mode=0o600):
                yield (file := self._current().model_copy(deep=True))
                if file.model_dump() != self._file.model_dump():
                    write_atomically(self._path, file.model_dump_json().encode(), mode=0o600)
        except OSError as error:
            raise UserError(
                f"Cannot write {self._path}: {error.strerror}. Check the disk and the permissions."
            ) from None


def _hash_of(text: str) -> str:
    """A token is too random to guess, so a quick hash will do."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
