"""Decides which troubles to tell the user of, and when they are over."""

import re
from collections import Counter

from remem_gateway.health.monitor import ServiceHealth, Status
from remem_gateway.health.undecided import sentences

LASTING = 6
"""Surveys in a row before a trouble, or its end, is told: half a minute."""


def _identity(sentence: str) -> str:
    """A sentence that counts the minutes is still about the same trouble."""
    return re.sub(r"\d[\d.,:]*( ?(second|minute|hour|day|bar)s?)?", "#", sentence)


class Outages:
    def __init__(self) -> None:
        self._told: dict[str, str] = {}
        self._changed_for: Counter[str] = Counter()
        self._undecided: set[str] = set()

    def observe(self, status: Status) -> list[str]:
        """What to tell the user after this survey."""
        return self._news_of_symbols(status) + self._news_of_services(status.services)

    def _news_of_symbols(self, status: Status) -> list[str]:
        """Told at once, since the watchdog has waited already."""
        news = list(sentences([each for each in status.undecided if each.symbol not in self._undecided]))
        undecided = {each.symbol for each in status.undecided}
        if recovered := sorted((self._undecided - undecided) & set(status.symbols)):
            news.append(f"Decisions on {', '.join(recovered)} are timely again.")
        self._undecided = undecided
        return news

    def _news_of_services(self, services: list[ServiceHealth]) -> list[str]:
        troubles = {
            _identity(sentence): sentence
            for health in services
            for sentence in health.degraded
            if sentence not in health.expected
        }
        changed = troubles.keys() ^ self._told.keys()
        self._changed_for = Counter({key: self._changed_for[key] + 1 for key in sorted(changed)})
        news = []
        for key in [key for key, surveys in self._changed_for.items() if surveys >= LASTING]:
            del self._changed_for[key]
            if key in troubles:
                self._told[key] = troubles[key]
                news.append(troubles[key])
            else:
                news.append(f"No longer so: {self._told.pop(key)}")
        return news
