"""What a one-process run shows in its terminal: progress, the link, any fault, and each fill."""

import asyncio
import re
import time
from dataclasses import dataclass

import structlog
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_fixed

from remem.contracts.common import Health
from remem.contracts.executor import Fill, PortfolioStatus, TradeFilter
from remem.errors import described
from remem.home import Home
from remem.money import plain
from remem.times import iso
from remem_gateway.health.undecided import sentences
from remem_gateway.optional_calls import if_available
from remem_gateway.service import GatewayService

log = structlog.get_logger()

_EVERY_S = 0.5
_QUIET_START_S = 10.0
"""Nothing is shown before the exchange's first answer, so that a start that fails says one thing only."""
_LONGEST_WARM_UP_S = 60.0
"""The link is printed after the warm-up, so that it is the last line, but no later than this."""
_REPEAT_AFTER_S = 600.0
_FILLS_AT_ONCE = 20
_MARKETS = {"exchange": "the exchange", "replay": "a replay", "synthetic": "a synthetic market"}


@dataclass(frozen=True)
class _View:
    healths: list[Health]
    faults: list[str]
    portfolio: PortfolioStatus | None
    source: str | None
    new_fills: list[Fill]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process."""
        self.quiet = True


class Terminal:
    def __init__(self, gateway: GatewayService, login_link: str, home: Home) -> None:
        self._monitor, self._peers = gateway.monitor, gateway.peers
        self._link, self._home = login_link, home
        self._console = _Console(highlight=False, markup=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            console=self._console,
            transient=True,
            auto_refresh=False,
            disable=not self._console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}
        self._said: dict[str, float] = {}
        self._fills_told: int | None = None
        self._last_failure = ""
        self._link_due_s: float | None = time.monotonic() + _LONGEST_WARM_UP_S
        """None once it is printed."""

    async def run(self) -> None:
        """Whatever goes wrong with the display, the bot trades on."""
        await AsyncRetrying(
            retry=retry_if_exception_type(Exception), wait=wait_fixed(_EVERY_S), after=self._log_failure
        )(self._display)

    def _log_failure(self, attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        failure = described(error) if error else ""
        if failure != self._last_failure:
            log.warning("The terminal's display failed", exc_info=error)
        self._last_failure = failure

    async def _display(self) -> None:
        deadline = time.monotonic() + _QUIET_START_S
        while (await self._peers.feed.health()).phase == "starting" and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        with self._bars:
            while True:
                # In a thread, since writing blocks while the terminal is paused or its pipe is full.
                await asyncio.to_thread(self._draw, await self._look())
                await asyncio.sleep(_EVERY_S)

    async def _look(self) -> _View:
        healths: list[Health] = [*await self._monitor.survey()]
        faults = (each for health in healths for each in health.degraded if each not in health.expected)
        portfolio = await if_available(self._peers.executor.portfolio())
        market = await if_available(self._peers.feed.market())
        return _View(
            healths=healths,
            faults=[*sentences(self._monitor.undecided), *faults],
            portfolio=portfolio,
            source=market.source if market else None,
            new_fills=await self._new_fills(portfolio) if portfolio else [],
        )

    async def _new_fills(self, portfolio: PortfolioStatus) -> list[Fill]:
        told, self._fills_told = self._fills_told, portfolio.fills
        if told is None or told == portfolio.fills:
            return []
        count = min(portfolio.fills - told, _FILLS_AT_ONCE)
        return (await self._peers.executor.fills(TradeFilter(), count, None)).items[::-1]

    def _draw(self, view: _View) -> None:
        self._say(f"State and log: {self._home.root}. Ctrl-C stops the bot.")
        for health in view.healths:
            self._show_progress(health)
        for note in (note for health in view.healths for note in (*health.expected, *health.notes)):
            self._say(note, "dim")
        for sentence in view.faults:
            self._say(f"Degraded: {sentence}", "yellow")
        if view.portfolio and view.portfolio.decisions and view.source:
            self._say(f"Paper-trading on {_MARKETS[view.source]}.", "green")
            self._set_bar("portfolio", _summary(view.portfolio), 0, None)
        for fill in view.new_fills:
            self._console.print(_describe(fill))
        self._show_link(view)
        if view.portfolio and any(health.phase == "finished" for health in view.healths):
            self._say(f"The replay is over. {_summary(view.portfolio)}. The dashboard stays open.", "bold")
        self._bars.refresh()
        now = time.monotonic()
        self._said = {text: at for text, at in self._said.items() if now - at < _REPEAT_AFTER_S}

    def _show_link(self, view: _View) -> None:
        if self._link_due_s is None:
            return
        phases = {health.phase for health in view.healths if health.service in ("feed", "executor")}
        is_warm = phases <= {"trading", "finished"}
        if is_warm or view.faults or time.monotonic() > self._link_due_s:
            self._link_due_s = None
            self._console.print(f"\nDashboard: {self._link}\n", style="bold")

    def _show_progress(self, health: Health) -> None:
        if progress := health.progress:
            if not self._console.is_terminal:
                self._say(f"{progress.label}...")
            self._set_bar(health.service, progress.label, progress.done, progress.total)
        elif health.service in self._tasks:
            self._bars.remove_task(self._tasks.pop(health.service))

    def _set_bar(self, key: str, label: str, done: int, total: int | None) -> None:
        if key not in self._tasks:
            self._tasks[key] = self._bars.add_task(label, total=total)
        self._bars.update(self._tasks[key], description=label, completed=done, total=total)

    def _say(self, text: str, style: str | None = None) -> None:
        """Print a message once while it keeps coming, even if a number in it changes."""
        key = re.sub(r"[\d,.]+", "", text)
        if key not in self._said:
            self._console.print(text, style=style)
        self._said[key] = time.monotonic()


def _summary(portfolio: PortfolioStatus) -> str:
    change = portfolio.equity / portfolio.starting_cash - 1
    return (
        f"{iso(portfolio.time or 0)}: equity {portfolio.equity:,.2f} {portfolio.currency} ({change:+.2%}), "
        f"{portfolio.decisions:,} decisions, {portfolio.fills:,} fills"
    )


def _describe(fill: Fill) -> str:
    return f"{iso(fill.time)}  {fill.side:<4} {plain(fill.quantity)} {fill.symbol} at {plain(fill.price)}"
