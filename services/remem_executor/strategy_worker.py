"""The child process in which a user's strategy runs, and the messages that it exchanges with the executor."""

import os
import traceback
from typing import Any, NamedTuple

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.portfolio.state import Kept
from remem.strategies import Market, Portfolio
from remem.strategies.base import asker_of, kept_state_of, own_imports, period_of
from remem.strategies.catalog import StrategySource
from remem.strategies.forecasting import PanelMarket
from remem.strategies.indicators import Indicators
from remem.strategies.kept_state import copies_of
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
    forecasts: bool


class Question(NamedTuple):
    market: MarketUpdate
    portfolio: Portfolio
    state: str
    """What the strategy is to have on `self` as it is asked."""


class RoundQuestion(NamedTuple):
    market: MarketUpdate
    time: int
    kept: Kept


class Forecasted(NamedTuple):
    values: dict[str, float]
    kept: Kept


class Failure(NamedTuple):
    message: str
    traceback: str = ""


Reply = Started | RelayedAnswer | Forecasted | Failure


class StrategyWorker:
    """The work of a `Child`. It gets one `Start`, and then a question for each decision and each round."""

    def __call__(self, message: Start | Question | RoundQuestion) -> Reply:
        try:
            if isinstance(message, RoundQuestion):
                return self._forecast(message)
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
        self._asker, self._kept = asker_of(self._strategy), kept_state_of(self._strategy)
        self._last: RelayedAnswer | None = None
        self._state_now: str | None = ""
        """None while the strategy may have changed itself and given no answer."""
        self._before: tuple[int, dict[str, object]] | None = None
        return Started(period_of(self._strategy.every), self._asker.forecasts)

    def _answer(self, question: Question) -> RelayedAnswer:
        self._data.take(question.market)
        latest, shown = self._data.latest, dict(question.portfolio.weights)
        market = Market(self._data, latest.time, latest.listing, Indicators(self._data))
        with own_imports(self._strategy):
            self._go_back_to(question.state, latest.time)
            targets = self._asker.ask(market, question.portfolio)
        self._state_now, forgotten = self._kept.written()
        if targets is None and self._last and self._last.asked_at == latest.time and self._last.targets:
            return self._last._replace(targets=None)  # its first answer stands, with the state that it left
        answered = targets.weights.items() if targets else ()
        untouched = frozenset(symbol for symbol, weight in answered if weight == shown[symbol])
        kept = Kept(self._state_now, question.state, forgotten)
        self._last = RelayedAnswer(latest.time, targets, untouched, kept)
        return self._last

    def _forecast(self, question: RoundQuestion) -> Forecasted:
        self._data.take(question.market)
        market = PanelMarket(self._data, question.time, self._data.latest.listing, Indicators(self._data))
        if question.kept.after != self._state_now:
            self._kept.restore(question.kept.after)
        self._state_now = None
        with own_imports(self._strategy):
            values = self._asker.ask_forecast(market)
        self._state_now, forgotten = self._kept.written()
        return Forecasted(values, question.kept._replace(after=self._state_now, forgotten=forgotten))

    def _go_back_to(self, state: str, time: int) -> None:
        """While a bar is missing it may be asked again, so then even what is no plain data is put aside."""
        strategy, attributes = self._strategy, vars(self._strategy)
        if self._before and self._before[0] == time:
            attributes.clear()
            attributes.update(self._before[1])
        elif state != self._state_now:
            self._kept.restore(state)
        symbols = (*self._data.latest.listing.symbols, *self._data.watched)
        is_whole = all(self._data.last_close(symbol) >= time for symbol in symbols)
        self._before = None if is_whole else (time, copies_of(attributes, strategy, strategy))
        self._state_now = None


def _failure(error: UserError) -> Failure:
    return Failure(
        str(error), "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
    )
