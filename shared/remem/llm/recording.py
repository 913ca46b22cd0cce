"""Recorded replies, with which a backtest repeats exactly and for free."""

import hashlib
import json
from collections.abc import Callable

from remem.contracts.reasoning import Usage
from remem.errors import Unavailable, UserError
from remem.llm.provider import Reply, Request
from remem.llm.speaker import Chat
from remem.runtime.database import Database

MIGRATIONS = ["CREATE TABLE replies (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID"]


class RecordedChat:
    """A failure stops the backtest, since letting the rules take over would make it unrepeatable."""

    def __init__(self, database: Database, connect: Callable[[Request], Chat]) -> None:
        """`connect` is called before the first request that has no recorded reply, and may refuse."""
        self._database, self._connect = database, connect
        self._chat: Chat | None = None
        self.replayed = 0
        self.spent = Usage()

    def can_afford(self, turns: int) -> bool:
        return True

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        key = hashlib.sha256(json.dumps([*request, attempt]).encode()).hexdigest()
        if body := self._database.scalar("SELECT body FROM replies WHERE key = ?", (key,)):
            self.replayed += 1
            return Reply(*json.loads(body))
        self._chat = self._chat or self._connect(request)
        usage: list[Usage] = []
        try:
            reply = await self._chat.ask(request, attempt, usage)
        except Unavailable as error:
            raise UserError(
                f"The model cannot be asked: {error}. The replies so far are recorded in "
                f"{self._database.path}, so the same command goes on from there."
            ) from None
        self._database.execute("REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(reply)))
        self.spent = sum(usage, self.spent)
        spent += usage
        return reply
