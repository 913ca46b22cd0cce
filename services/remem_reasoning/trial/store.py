"""The trial's record: its rounds, what each entrant said of them, and the scores."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from remem.contracts.common import Message, Page
from remem.contracts.reasoning import Exchange
from remem.contracts.trial import CoinForecast, PanelRound, RoundForecast
from remem.market.panel import Rounds
from remem.runtime.database import Database
from remem.runtime.paging import conditions, page_of
from remem.scoring.rounds import Scorecard
from remem_reasoning.trial.entrants import Entrants, EntrantVersion


class ForecastGrounds(Message):
    """What a forecast rested on. It is kept for `debate.keep_days`."""

    reasons: dict[str, str] = {}
    memory_ids: dict[str, list[int]] = {}
    exchanges: list[Exchange] = []


class StoredForecast(NamedTuple):
    id: int
    entrant: int
    time: int
    numbers: str
    """JSON, by symbol."""


class TrialStore:
    """Writers hold `transaction`."""

    def __init__(self, database: Database) -> None:
        self._database, self.entrants = database, Entrants(database)
        self.revision = 0
        """Rises with each change, for caches."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database.transaction():
            yield
        self.revision += 1

    @property
    def last_round(self) -> int | None:
        last: int | None = self._database.scalar("SELECT max(time) FROM rounds")
        return last

    def add_rounds(self, rounds: Iterable[PanelRound]) -> None:
        """A round comes twice: as it begins, and with its returns."""
        rows = [(each.time, _has_outcomes(each), each.model_dump_json()) for each in rounds]
        self._database.executemany("REPLACE INTO rounds VALUES (?, ?, ?)", rows)

    def round(self, time: int) -> Rounds:
        """With one row, or with none if no such round is stored."""
        rows = self._database.execute("SELECT body FROM rounds WHERE time = ?", (time,))
        return Rounds.of_messages([PanelRound.model_validate_json(body) for (body,) in rows])

    def ended_rounds(self, after: int) -> list[int]:
        """When each began, of those that can be scored."""
        query = "SELECT time FROM rounds WHERE has_outcomes AND time > ? ORDER BY time"
        return [time for (time,) in self._database.execute(query, (after,))]

    def add(
        self,
        entrant: EntrantVersion,
        time: int,
        numbers: Mapping[str, float],
        grounds: ForecastGrounds | None = None,
    ) -> bool:
        """Whether it counts: the first word on a round stands, and one without numbers is a miss.

        A model's miss is stored all the same, for the sake of its prompts and replies.
        """
        row = (self.entrants.enrol(entrant, time), time, json.dumps(numbers, separators=(",", ":")))
        if not (numbers or (grounds and grounds.exchanges)):
            return False
        query = "INSERT OR IGNORE INTO forecasts VALUES (NULL, ?, ?, ?, ?)"
        added = self._database.execute(query, (*row, bool(numbers)))
        if added.rowcount and grounds:
            body = grounds.model_dump_json(exclude_defaults=True)
            self._database.execute("INSERT INTO grounds VALUES (?, ?, ?)", (added.lastrowid, time, body))
        return bool(added.rowcount and numbers)

    def first_round_of(self, entrant: int) -> int | None:
        query = "SELECT min(time) FROM forecasts WHERE entrant = ? AND numbers != '{}'"
        first: int | None = self._database.scalar(query, (entrant,))
        return first

    def unscored(self) -> list[StoredForecast]:
        """Those of rounds that a later one has followed, oldest first."""
        query = """
            SELECT id, entrant, time, numbers FROM forecasts INDEXED BY open_forecasts
            WHERE is_open AND time < (SELECT max(time) FROM rounds) ORDER BY time
        """
        return [StoredForecast(*row) for row in self._database.execute(query)]

    def scorecard_of(self, forecast: StoredForecast) -> Scorecard:
        """Of that round alone. Its turnover is counted from the entrant's forecast before."""
        query = """
            SELECT time, numbers, body FROM forecasts JOIN rounds USING (time)
            WHERE entrant = ? AND time <= ? AND numbers != '{}' ORDER BY time DESC LIMIT 2
        """
        rows = self._database.execute(query, (forecast.entrant, forecast.time)).fetchall()[::-1]
        rounds = Rounds.of_messages([PanelRound.model_validate_json(body) for _, _, body in rows])
        card = Scorecard.of(rounds, rounds.matrix_of({time: json.loads(each) for time, each, _ in rows}))
        return card[card.times == forecast.time]

    def close(self, forecast: StoredForecast, card: Scorecard) -> None:
        """`card` is empty if too few coins ended the round."""
        columns = (each.tolist() for each in card.columns)
        rows = [(forecast.entrant, *row) for row in zip(*columns, strict=True)]
        self._database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._database.execute("UPDATE forecasts SET is_open = false WHERE id = ?", (forecast.id,))

    def scores(self, entrant: int, after: int, limit: int) -> list[tuple[float, ...]]:
        query = """
            SELECT time, score, gain, turnover, late_gain FROM scores
            WHERE entrant = ? AND time > ? ORDER BY time LIMIT ?
        """
        return self._database.execute(query, (entrant, after, limit)).fetchall()

    def compact(self, before: int) -> None:
        self._database.execute("DELETE FROM grounds WHERE time < ?", (before,))

    def page(
        self, entrant: str | None, start: int | None, end: int | None, limit: int, cursor: int | None
    ) -> Page[StoredForecast]:
        number = None if entrant is None else self.entrants.named(entrant).id
        tests = {"entrant = ?": number, "id < ?": cursor, "time >= ?": start, "time < ?": end}
        # One entrant's ids rise with time, and only its times have an index.
        return page_of(self._select(tests, limit + 1, "id" if number is None else "time"), limit)

    def get(self, number: int) -> StoredForecast | None:
        return next(iter(self._select({"id = ?": number}, 1)), None)

    def opened(self, forecast: StoredForecast) -> RoundForecast:
        """With its score, its grounds and what each coin went on to do."""
        names = {each.id: each.name for each in self.entrants.all()}
        query = "SELECT score FROM scores WHERE entrant = ? AND time = ?"
        return RoundForecast(
            id=forecast.id,
            entrant=names[forecast.entrant],
            time=forecast.time,
            score=self._database.scalar(query, (forecast.entrant, forecast.time)),
            coins=_coins(self.round(forecast.time), json.loads(forecast.numbers), self.grounds(forecast.id)),
        )

    def grounds(self, number: int) -> ForecastGrounds:
        body = self._database.scalar("SELECT body FROM grounds WHERE forecast = ?", (number,))
        return ForecastGrounds.model_validate_json(body or "{}")

    def _select(self, tests: Mapping[str, object], limit: int, by: str = "id") -> list[StoredForecast]:
        clause, values = conditions(tests)
        query = f"SELECT id, entrant, time, numbers FROM forecasts WHERE {clause} ORDER BY {by} DESC LIMIT ?"
        return [StoredForecast(*row) for row in self._database.execute(query, (*values, limit))]


def _has_outcomes(panel: PanelRound) -> bool:
    return not np.isnan(Rounds.of_messages([panel]).outcomes).all()


def _coins(rounds: Rounds, numbers: Mapping[str, float], grounds: ForecastGrounds) -> list[CoinForecast]:
    returns, outcomes = (rounds.by_symbol(each.ravel()) for each in (rounds.returns, rounds.outcomes))
    return [
        CoinForecast(
            symbol=symbol,
            value=numbers.get(symbol),
            log_return=returns.get(symbol),
            outcome=outcomes.get(symbol),
            reason=grounds.reasons.get(symbol, ""),
            memory_ids=grounds.memory_ids.get(symbol, []),
        )
        for symbol in sorted(rounds.symbols, key=lambda symbol: -numbers.get(symbol, -np.inf))
    ]
