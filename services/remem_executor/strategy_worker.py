"""The child process in which a user's strategy runs, and the messages that it exchanges with the executor."""

import traceback
from typing import Any, NamedTuple

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.portfolio.state import Targets
from remem.strategies import views
from remem.strategies.answers import ask
from remem.strategies.base import period_of
from remem.strategies.catalog import StrategySource
from remem.strategies.recent import MarketUpdate, RecentMarket


class Start(NamedTuple):
    source: StrategySource
    params: dict[str, Any]
    interval: int
    bars_kept: int


class Started(NamedTuple):
    period: int


class Question(NamedTuple):
    market: MarketUpdate
    portfolio: views.Portfolio


class Answer(NamedTuple):
    time: int
    targets: Targets | None


class Failure(NamedTuple):
    message: str
    traceback: str = ""


class StrategyWorker:
    """The work of a `Child`. It gets one `Start`, and then a `Question` for each decision."""

    def __call__(self, message: Start | Question) -> Started | Answer | Failure:
        try:
            return self._start(message) if isinstance(message, Start) else self._answer(message)
        except UserError as error:
            return _failure(error)

    def _start(self, start: Start) -> Started:
        self._strategy = start.source.build(start.params)
        self._data = RecentMarket(Timescale(start.interval), start.bars_kept)
        return Started(period_of(self._strategy.every))

    def _answer(self, question: Question) -> Answer:
        self._data.take(question.market)
        now = self._data.latest.time
        return Answer(now, ask(self._strategy, views.Market(self._data, now), question.portfolio))


def _failure(error: UserError) -> Failure:
    return Failure(
        str(error), "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
    )
