"""A language model's part in a backtest: recorded, priced beforehand and kept to the daily budget."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from remem.contracts.memory import Note
from remem.errors import UserError
from remem.llm.budget import Budget
from remem.llm.client import RateLimitedClient
from remem.llm.connect import open_provider
from remem.llm.provider import Request, estimate_tokens
from remem.llm.recording import MIGRATIONS, RecordedChat
from remem.llm.speaker import Chat, GuardedChat, LlmSpeaker
from remem.market.timescale import Timescale
from remem.runtime.database import Database
from remem.settings import Settings

_REGIME_DEBATES = 1.3
_REPLY_TOKENS, _TOKENS_A_SYMBOL = 500, 120
"""Thinking included."""


class Estimate(NamedTuple):
    calls: int
    usd: float

    def __str__(self) -> str:
        return f"up to about {self.calls:,} calls and ${self.usd:,.2f}"


class LlmRun:
    def __init__(
        self,
        settings: Settings,
        scale: Timescale,
        bars: int,
        replies: Path,
        agree: Callable[[Estimate], None],
    ) -> None:
        """`agree` is told the estimate before anything is spent, and raises to refuse."""
        self._settings, self._bars, self._agree = settings, bars, agree
        self._database = Database(replies, MIGRATIONS)
        self._chat = RecordedChat(self._database, self._connect)
        self.speaker = LlmSpeaker(self._chat, settings.llm.model, scale, anonymous=True)

    def _connect(self, request: Request) -> Chat:
        llm, debate = self._settings.llm, self._settings.debate
        if not llm.enabled:
            raise UserError(
                f"{self._database.path} lacks a reply that this backtest needs, and no model is set up. "
                'Set GEMINI_API_KEY, or llm.provider = "openai" with llm.base_url and llm.model.'
            )
        turns = len(debate.characters) * (2 if debate.second_round else 1)
        calls = max(
            round((self._bars / debate.every_bars * _REGIME_DEBATES + 1) * turns) - self._chat.replayed, 1
        )
        reply = _REPLY_TOKENS + _TOKENS_A_SYMBOL * len(request.schema["properties"]["opinions"]["required"])
        self._agree(
            Estimate(calls, calls * llm.cost_usd(estimate_tokens(request.system, request.prompt), reply))
        )
        return GuardedChat(
            open_provider(llm), RateLimitedClient("debates", llm, Budget(llm, self._database)), llm
        )

    def summary(self) -> dict[str, Any]:
        return {
            "model": self._settings.llm.model,
            "replayed": self._chat.replayed,
            **self._chat.spent.model_dump(),
        }


def hindsight_warnings(notes: Sequence[Note]) -> list[str]:
    if not (count := sum(note.kind in ("headline", "note") for note in notes)):
        return []
    return [
        f"Prompts hide symbols, dates and prices, but {count:,} headlines and notes may give them away. "
        "A model that was trained after them may know what came next."
    ]
