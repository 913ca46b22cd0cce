"""Tells an outage from a blip, and from a lack that the bot started with."""

import re
from collections import Counter

from remem_gateway.monitor import ServiceHealth

LASTING = 6
"""Surveys in a row before a trouble, or its end, is told: half a minute."""


def _identity(sentence: str) -> str:
    """A sentence that counts the minutes is still about the same trouble."""
    return re.sub(r"\d[\d.,:]*( ?(second|minute|hour|day|bar)s?)?", "#", sentence)


class Outages:
    def __init__(self) -> None:
        self._usual: dict[str, set[str]] = {}
        self._told: dict[str, str] = {}
        self._changed_for: Counter[str] = Counter()

    def observe(self, services: list[ServiceHealth]) -> list[str]:
        """What to tell the user after this survey."""
        troubles = self._troubles(services)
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

    def _troubles(self, services: list[ServiceHealth]) -> dict[str, str]:
        troubles: dict[str, str] = {}
        for health in services:
            sentences = {_identity(sentence): sentence for sentence in health.degraded}
            if not health.up:
                troubles |= sentences
            elif health.phase == "trading":
                usual = self._usual.setdefault(health.service, set(sentences))
                usual &= sentences.keys()
                troubles |= {key: sentence for key, sentence in sentences.items() if key not in usual}
        return troubles
