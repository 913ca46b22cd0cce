"""The latest advice of each debate, as the executor has received it. Callers hold the transaction."""

from collections import defaultdict

from pydantic import BaseModel

from remem.contracts.reasoning import SHARED, Advice, DebateUpdate
from remem.contracts.trial import Lean
from remem.runtime.database import Database

_KEPT = 3
"""The newest may not be in force yet, and the executor may be a bar or two behind reasoning."""


class OwnDebate(BaseModel):
    speaker: str = ""
    silence: str = ""
    advice: dict[str, list[Advice]] = {}
    """By symbol. Its strategy reads this very dict."""


class AdviceStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._own: dict[str, OwnDebate] = {}
        self.by_symbol: dict[str, list[Advice]] = defaultdict(list)
        """Of the shared debate."""
        self.leans = [*map(Lean.model_validate, database.get("leans", []))]
        """Of the forecast trial's network, oldest first. Strategies read this very list."""
        for symbol, body in database.execute("SELECT symbol, body FROM strategies ORDER BY rowid"):
            self.by_symbol[symbol].append(Advice.model_validate_json(body))

    def own(self, portfolio: str) -> OwnDebate:
        if portfolio not in self._own:
            self._own[portfolio] = OwnDebate.model_validate(self._database.get(f"debate:{portfolio}", {}))
        return self._own[portfolio]

    def forget(self, portfolio: str) -> None:
        """For a new standing, which inherits no verdict."""
        (own := self.own(portfolio)).advice.clear()
        self._database.put(f"debate:{portfolio}", own.model_dump(mode="json"))

    def take(self, update: DebateUpdate) -> None:
        if update.leans:
            self.leans[:] = [
                each for each in self.leans if each.expires_at > update.leans[0].time
            ] + update.leans
            self._database.put("leans", [each.model_dump() for each in self.leans])
        if update.portfolio == SHARED:
            for advice in update.advice:
                self._add_shared(advice)
            return
        own = self.own(update.portfolio)
        if (news := update.speaker_news) is not None:
            if news.speaker != own.speaker:
                own.advice.clear()
            own.speaker, own.silence = news.speaker, news.silence
        for advice in update.advice:
            symbol = advice.verdict.symbol
            own.advice[symbol] = [*own.advice.get(symbol, ()), advice][-_KEPT:]
        if news or update.advice:
            self._database.put(f"debate:{update.portfolio}", own.model_dump(mode="json"))

    def _add_shared(self, advice: Advice) -> None:
        symbol = advice.verdict.symbol
        row = (symbol, advice.debate_id, advice.model_dump_json())
        self._database.execute("INSERT OR REPLACE INTO strategies VALUES (?, ?, ?)", row)
        kept = self.by_symbol[symbol]
        kept.append(advice)
        if len(kept) > _KEPT:
            key = (symbol, kept.pop(0).debate_id)
            self._database.execute("DELETE FROM strategies WHERE symbol = ? AND debate_id = ?", key)
