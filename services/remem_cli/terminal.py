"""What a one-process run shows in its terminal: progress, what is degraded, and each fill."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from remem.contracts.common import Health
from remem.contracts.executor import Fill, Portfolio, TradeFilter
from remem.errors import Unavailable
from remem.home import Home
from remem.money import plain
from remem.runtime.service import Service
from remem.times import iso

_EVERY_S = 0.5
_QUIET_START_S = 10.0
"""The link waits for the exchange's first answer, so that a start that fails says one thing only."""
_REPEAT_AFTER_S = 600.0
_FILLS_AT_ONCE = 20


class Terminal:
    def __init__(self, services: Mapping[str, Service], login_link: str, home: Home) -> None:
        self._services, self._link, self._home = services, login_link, home
        self._executor = services["gateway"].peers.executor
        self._console = Console(highlight=False, markup=False, soft_wrap=True)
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
        self._fills_told = 0

    async def run(self) -> None:
        deadline = time.monotonic() + _QUIET_START_S
        while self._services["feed"].phase == "starting" and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self._console.print(f"Dashboard: {self._link}", style="bold")
        self._console.print(f"State and log: {self._home.root}. Ctrl-C stops the bot.")
        self._fills_told = (await self._executor.portfolio()).fills
        with self._bars:
            while True:
                with suppress(Unavailable):
                    await self._update()
                self._bars.refresh()
                await asyncio.sleep(_EVERY_S)

    async def _update(self) -> None:
        now = time.monotonic()
        self._said = {text: at for text, at in self._said.items() if now - at < _REPEAT_AFTER_S}
        healths = [await service.health() for service in self._services.values()]
        for health in healths:
            self._show_progress(health)
            for sentence in health.degraded:
                self._say(f"Degraded: {sentence}", "yellow")
        portfolio = await self._executor.portfolio()
        if portfolio.decisions:
            await self._show_trading(portfolio)
        if any(health.phase == "finished" for health in healths):
            self._say(f"The replay is over. {_summary(portfolio)}. The dashboard stays open.", "bold")

    def _show_progress(self, health: Health) -> None:
        if progress := health.progress:
            if not self._console.is_terminal:
                self._say(f"{progress.label}...")
            self._set_bar(health.service, progress.label, progress.done, progress.total)
        elif health.service in self._tasks:
            self._bars.remove_task(self._tasks.pop(health.service))

    async def _show_trading(self, portfolio: Portfolio) -> None:
        source = (await self._services["gateway"].peers.feed.market()).source
        market = {"exchange": "the exchange", "replay": "a replay", "synthetic": "a synthetic market"}[source]
        self._say(f"Paper-trading on {market}.", "green")
        self._set_bar("portfolio", _summary(portfolio), 0, None)
        if new := min(portfolio.fills - self._fills_told, _FILLS_AT_ONCE):
            for fill in reversed((await self._executor.fills(TradeFilter(), new, None)).items):
                self._console.print(_describe(fill))
        self._fills_told = portfolio.fills

    def _set_bar(self, key: str, label: str, done: int, total: int | None) -> None:
        if key not in self._tasks:
            self._tasks[key] = self._bars.add_task(label, total=total)
        self._bars.update(self._tasks[key], description=label, completed=done, total=total)

    def _say(self, text: str, style: str | None = None) -> None:
        """Once for as long as it holds, even if a number in it changes."""
        key = re.sub(r"[\d,.]+", "", text)
        if key not in self._said:
            self._console.print(text, style=style)
        self._said[key] = time.monotonic()


def _summary(portfolio: Portfolio) -> str:
    change = portfolio.equity / portfolio.starting_cash - 1
    return (
        f"{iso(portfolio.time or 0)}: equity {portfolio.equity:,.2f} {portfolio.currency} ({change:+.2%}), "
        f"{portfolio.decisions:,} decisions, {portfolio.fills:,} fills"
    )


def _describe(fill: Fill) -> str:
    return f"{iso(fill.time)}  {fill.side:<4} {plain(fill.quantity)} {fill.symbol} at {plain(fill.price)}"
