"""News on disk. An item becomes known with the first batch after it was seen."""

from remem.contracts.feed import NewsItem
from remem.runtime.database import Database
from remem_feed import metrics

_MOST_WAITING = 5_000
_MOST_A_BATCH = 500


class NewsStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, NewsItem] = {}

    def offer(self, key: str, item: NewsItem) -> None:
        """What is lost here to a crash is offered again, since its source still lists it."""
        known = self._database.scalar("SELECT 1 FROM news WHERE fingerprint = ?", (key,))
        if not known and len(self._waiting) < _MOST_WAITING:
            self._waiting.setdefault(key, item)

    def release(self, now: int) -> list[NewsItem]:
        """Store what is waiting as known at `now`. Call it inside the transaction of the batch."""
        items = []
        for key in list(self._waiting)[:_MOST_A_BATCH]:
            items.append(item := self._waiting.pop(key).model_copy(update={"known_at": now}))
            self._database.execute("INSERT INTO news VALUES (?, ?, ?)", (key, now, item.model_dump_json()))
        metrics.NEWS.inc(len(items))
        return items

    def forget(self, before: int) -> None:
        self._database.execute("DELETE FROM news WHERE known_at < ?", (before,))
