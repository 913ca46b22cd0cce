"""The executor's end of a user's strategy: starts its process, asks it, and ends it if it hangs."""

import asyncio
import re
import time
import traceback
from collections.abc import Awaitable, Callable

import structlog

from remem.child import Child, ChildEnded, ChildTimedOut
from remem.errors import described
from remem.portfolio.state import Kept
from remem.settings import Settings
from remem.settings.loading import own_variables
from remem.strategies import Portfolio
from remem.strategies.recent import RecentMarket
from remem.strategies.relay import RelayedAnswer
from remem_executor.plans import Plan
from remem_executor.strategy_worker import (
    Failure,
    Forecasted,
    Question,
    Reply,
    RoundQuestion,
    Start,
    Started,
    StrategyWorker,
)

log = structlog.get_logger()

_IMPORT_S = 30.0
"""Allowed for starting Python, on top of the strategy's own time."""
_FIRST_REST_S, _LONGEST_REST_S = 5.0, 600.0


class StrategyProcess:
    """It has one exchange under way at most, which goes on in the background."""

    def __init__(
        self,
        portfolio: str,
        plan: Plan,
        data: RecentMarket,
        settings: Settings,
        count_error: Callable[[], None],
    ) -> None:
        self._portfolio, self._plan, self._data, self._count_error = portfolio, plan, data, count_error
        self._timeout_s, self._withheld = settings.executor.strategy_timeout_s, own_variables(settings)
        self._child: Child[Reply] | None = None
        self._exchange: asyncio.Task[None] | None = None
        self.late_answer: RelayedAnswer | None = None
        """One that has not been taken yet."""
        self._forecasted: Forecasted | None = None
        self._sent: dict[tuple[str, int], int] = {}
        self._rest_s, self._resting_until = _FIRST_REST_S, 0.0
        self.period, self.forecast_trouble = 0, ""
        self.forecasts: bool | None = None
        """Whether it has a method `forecast`. None until it has started."""
        self.trouble = ""
        """Why its last answer could not be used."""
        self.is_unreliable = False
        """It hung or died and has not answered since, so nobody waits for it."""

    @property
    def is_busy(self) -> bool:
        return self._exchange is not None and not self._exchange.done()

    @property
    def is_ready(self) -> bool:
        return self._child is not None and not self.is_busy

    def keep_running(self) -> None:
        if self._child is None and not self.is_busy and time.monotonic() >= self._resting_until:
            self._exchange = asyncio.create_task(self._start())

    def ask(self, portfolio: Portfolio, state: str) -> None:
        """Ask for targets on the market as it is now. The answer arrives in the background."""
        if self._child:
            question = Question(self._data.update_for(self._sent), portfolio, state)
            reply = self._child.ask_async(question, seconds=self._timeout_s)
            self._exchange = asyncio.create_task(self._receive(reply))

    async def ask_forecast(self, time: int, kept: Kept) -> Forecasted | None:
        """None if it failed. That misses the round, and unless it hung or died, its trading goes on."""
        if self._child:
            question = RoundQuestion(self._data.update_for(self._sent, with_panel=True), time, kept)
            reply = self._child.ask_async(question, seconds=self._timeout_s)
            self._exchange = asyncio.create_task(self._receive(reply, forecasting=True))
            await asyncio.wait([self._exchange])
        if self._child is None:
            self.forecast_trouble = f"Its `forecast` did not return. {self.trouble}"
        said, self._forecasted = self._forecasted, None
        return said

    def excuse(self) -> None:
        """It runs and owes no answer, so whatever went wrong before is over."""
        self.trouble, self.is_unreliable, self._rest_s = "", False, _FIRST_REST_S

    async def wait(self, seconds: float | None) -> None:
        if self._exchange and not self.is_unreliable:
            await asyncio.wait([self._exchange], timeout=seconds)

    def take_answer(self) -> RelayedAnswer | None:
        answer, self.late_answer = self.late_answer, None
        return answer

    async def close(self) -> None:
        if self._exchange:
            self._exchange.cancel()
            await asyncio.wait([self._exchange])
        self._end_child()

    async def _start(self) -> None:
        try:
            self._child = Child(StrategyWorker(), withheld=self._withheld)
        except OSError as error:
            self._give_up(Failure(f"Its process cannot be started: {error.strerror}."))
            return
        self._sent = {}
        start = Start(
            self._plan.source,
            self._plan.params,
            self._data.timescale.interval,
            self._data.bars_kept,
            self._plan.folder,
        )
        await self._receive(self._child.ask_async(start, seconds=_IMPORT_S + self._timeout_s), starting=True)

    async def _receive(
        self, pending: Awaitable[Reply], *, starting: bool = False, forecasting: bool = False
    ) -> None:
        try:
            reply = await pending
        except ChildTimedOut:
            limit = f"{self._timeout_s + _IMPORT_S * starting:g} s (executor.strategy_timeout_s)"
            self._give_up(Failure(f"It gave no answer within {limit}, and is started again."))
        except ChildEnded as how:
            self._give_up(
                Failure(f"Its process ended ({how}), perhaps for lack of memory, and is started again.")
            )
        except Exception as error:  # such as an answer that cannot be pickled
            self._give_up(
                Failure(
                    f"Its process failed ({described(error)}), and is started again.", traceback.format_exc()
                )
            )
        else:
            if isinstance(reply, Started):
                self.period, self.forecasts = reply
            elif isinstance(reply, Forecasted):
                self._forecasted, self.forecast_trouble = reply, ""
            elif isinstance(reply, RelayedAnswer):
                self.late_answer = reply
                self.excuse()
            elif forecasting:
                self._count_error()
                self.forecast_trouble = reply.message
                log.error(reply.message, portfolio=self._portfolio, exception=reply.traceback)
            elif starting:
                self._give_up(reply)
            else:
                self._note(reply)

    def _give_up(self, failure: Failure) -> None:
        self._note(failure)
        self.is_unreliable, self._resting_until = True, time.monotonic() + self._rest_s
        self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)
        self._end_child()

    def _note(self, failure: Failure) -> None:
        """The same failure on every bar is told once, and counted each time."""
        self._count_error()
        if re.sub(r"\d", "", failure.message) != re.sub(r"\d", "", self.trouble):
            self.trouble = failure.message
            log.error(failure.message, portfolio=self._portfolio, exception=failure.traceback)

    def _end_child(self) -> None:
        if self._child:
            self._child.close()
        self._child = None
