"""A language model's part in a backtest's forecast trial."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from remem.contracts.feed import NewsItem
from remem.contracts.memory import Note
from remem.llm.chat import Chat
from remem.llm.vectors import VectorSource
from remem.market.panel import PanelScale
from remem.settings import Settings
from remem.trial.model_prompts import NEWS_SPAN
from remem.trial.models import ModelForecaster
from remem.trial.past import ModelForecasts, PastTrial

UNUSABLE_BEFORE_STOPPING = 12

_KNOWN_AT = attrgetter("known_at")


class TrialRun:
    def __init__(self, table: str, settings: Settings, interval: int, notes: Sequence[Note]) -> None:
        variants = settings.trial.model_variants
        self.forecaster = ModelForecaster(table, settings, PanelScale(interval), variants=variants)
        self._news = _news_among(notes)
        self.rounds = self.rounds_left = 0
        self.faults: Counter[str] = Counter()
        """Replies, by why they could not be used. The empty reason counts the usable ones."""

    @property
    def has_given_up(self) -> bool:
        return self.faults.total() >= UNUSABLE_BEFORE_STOPPING and not self.faults[""]

    async def ask(self, trial: PastTrial, chat: Chat, vectors: VectorSource) -> ModelForecasts:
        """Round by round, as the live bot does."""
        rounds, recalled = trial.rounds, trial.recalled[-len(trial.rounds) :]
        values: dict[str, dict[int, dict[str, float]]] = {}
        words = []
        for row, time in enumerate(rounds.times.tolist()):
            if self.has_given_up:
                break
            self.rounds, self.rounds_left, now = self.rounds + 1, len(rounds) - row, slice(row, row + 1)
            first, end = (bisect_right(self._news, each, key=_KNOWN_AT) for each in (time - NEWS_SPAN, time))
            for spoken in await self.forecaster.speak(
                chat, rounds[now], recalled[now], self._news[first:end], anonymous=True, vectors=vectors
            ):
                values.setdefault(spoken.entrant, {})[time] = spoken.values
                words += [spoken.words] if spoken.words else []
                self.faults.update(exchange.fault for exchange in spoken.exchanges)
        self.rounds_left = 0
        return ModelForecasts({name: rounds.matrix_of(each) for name, each in values.items()}, words)


def _news_among(notes: Sequence[Note]) -> list[NewsItem]:
    """Oldest first."""
    items = [
        NewsItem.model_validate(note.model_dump(include={*NewsItem.model_fields}))
        for note in notes
        if note.kind in ("headline", "sentiment") and note.known_at is not None
    ]
    return sorted(items, key=_KNOWN_AT)
