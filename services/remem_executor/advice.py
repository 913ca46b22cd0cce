"""The latest advice of each symbol, as the executor has received them."""

from collections import defaultdict

from remem.contracts.reasoning import Advice
from remem.runtime.database import Database

_KEPT = 3
"""The newest may not be in force yet, and the executor may be a bar or two behind reasoning."""


class AdviceStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.by_symbol: dict[str, list[Advice]] = defaultdict(list)
        for symbol, body in database.execute("SELECT symbol, body FROM strategies ORDER BY rowid"):
            self.by_symbol[symbol].append(Advice.model_validate_json(body))

    def add(self, advice: Advice) -> None:
        """The caller holds the transaction."""
        symbol = advice.verdict.symbol
        row = (symbol, advice.debate_id, advice.model_dump_json())
        self._database.execute("INSERT OR REPLACE INTO strategies VALUES (?, ?, ?)", row)
        kept = self.by_symbol[symbol]
        kept.append(advice)
        if len(kept) > _KEPT:
            key = (symbol, kept.pop(0).debate_id)
            self._database.execute("DELETE FROM strategies WHERE symbol = ? AND debate_id = ?", key)
