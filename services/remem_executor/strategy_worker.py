"""The child process in which a user's strategy runs, and the messages that it exchanges with the executor."""

import os
import traceback
from typing import Any, NamedTuple

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.strategies import Market, Portfolio
from remem.strategies.base import own_imports, period_of
from remem.strategies.catalog import StrategySource
from remem.strategies.indicators import Indicators
from remem.strategies.recent import MarketUpdate, RecentMarket
from remem.strategies.relay import RelayedAnswer


class Start(NamedTuple):
    source: StrategySource
    params: dict[str, Any]
    interval: int
    bars_kept: int
    folder: str = ""


class Started(NamedTuple):
    period: int


class Question(NamedTuple):
    market: MarketUpdate
    portfolio: Portfolio


class Failure(NamedTuple):
    message: str
    traceback: str = ""


class StrategyWorker:
    """The work of a `Child`. It gets one `Start`, and then a `Question` for each decision."""

    def __call__(self, message: Start | Question) -> Started | RelayedAnswer | Failure:
        try:
            return self._start(message) if isinstance(message, Start) else self._answer(message)
        except UserError as error:
            return _failure(error)

    def _start(self, start: Start) -> Started:
        try:
            if start.folder:
                os.chdir(start.folder)
        except OSError as error:
            raise UserError(
                f"Cannot work in {start.folder}: {error.strerror}. Correct its `folder`."
            ) from None
        self._strategy = start.source.build(start.params)
        self._data = RecentMarket(Timescale(start.interval), start.bars_kept)
        return Started(period_of(self._strategy.every))

    def _answer(self, question: Question) -> RelayedAnswer:
        self._data.take(question.market)
        latest, shown = self._data.latest, dict(question.portfolio.weights)
        market = Market(self._data, latest.time, latest.listing, Indicators(self._data))
        with own_imports(self._strategy):
            targets = self._strategy._ask(market, question.portfolio)
        answered = targets.weights.items() if targets else ()
        return RelayedAnswer(
            latest.time, targets, frozenset(s for s, weight in answered if weight == shown[s])
        )


def _failure(error: UserError) -> Failure:
    return Failure(
        str(error), "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
    )
