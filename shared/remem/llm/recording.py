"""Recorded replies, with which a backtest repeats exactly and for free."""

import hashlib
import json
from collections.abc import Callable

from remem.contracts.reasoning import Usage
from remem.errors import Unavailable, UserError
from remem.llm.chat import Chat
from remem.llm.provider import Reply, Request
from remem.runtime.database import Database
from remem.settings.reasoning import LlmSettings

MIGRATIONS = ["CREATE TABLE replies (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID"]


class RecordedChat:
    """A failure stops the backtest, since going on without the model would make it unrepeatable."""

    def __init__(self, database: Database, settings: LlmSettings, connect: Callable[[], Chat]) -> None:
        """`connect` is called before each request that has no recorded reply, and may refuse."""
        self._database, self._settings, self._connect = database, settings, connect
        self._used: list[str] = []
        self.replayed = 0
        self.spent = Usage()
        self.bill_usd = 0.0
        """What every reply that was used cost, whether now or when it was recorded."""

    @property
    def unused(self) -> int:
        """How many recorded replies have not been asked for."""
        return int(self._database.scalar("SELECT count(*) FROM replies")) - len(set(self._used))

    def can_afford(self, turns: int) -> bool:
        return True

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        key = self._key(request, attempt)
        if body := self._database.scalar("SELECT body FROM replies WHERE key = ?", (key,)):
            self.replayed += 1
            reply = Reply(*json.loads(body))
        else:
            reply = await self._ask_the_model(request, attempt, spent)
            self._database.execute("REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(reply)))
        self._used.append(key)
        self.bill_usd += reply.cost_usd or 0.0
        return reply

    def count_unusable_reply(self) -> None:
        """A backtest counts them from its transcripts."""

    def forget_the_last(self, count: int) -> None:
        """Delete the last `count` replies used, so that they are asked for again once the server is fixed."""
        self._database.executemany(
            "DELETE FROM replies WHERE key = ?", [(key,) for key in self._used[-count:]]
        )

    def _key(self, request: Request, attempt: int) -> str:
        sampling = (
            self._settings.temperature,
            self._settings.reasoning_effort,
            self._settings.max_output_tokens,
        )
        return hashlib.sha256(json.dumps([*request, attempt, *sampling]).encode()).hexdigest()

    async def _ask_the_model(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        chat, usage = self._connect(), list[Usage]()
        try:
            reply = await chat.ask(request, attempt, usage)
        except Unavailable as error:
            raise UserError(
                f"The model cannot be asked: {error}. The replies so far are recorded in "
                f"{self._database.path}, so the same command goes on from there."
            ) from None
        self.spent = sum(usage, self.spent)
        spent += usage
        return reply._replace(cost_usd=sum(usage, Usage()).cost_usd)
