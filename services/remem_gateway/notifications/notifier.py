"""Queues notices for each channel, and delivers them. Nothing ever waits for a receiver."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from remem.runtime.retries import retrying
from remem.runtime.service import together
from remem.settings.gateway import EVERY_PORTFOLIO, NotifySettings
from remem_gateway import metrics
from remem_gateway.notifications.channels import Channel, Undelivered, open_channels
from remem_gateway.notifications.notices import URGENT, Notice

log = structlog.get_logger()

QUEUE_LENGTH = 200
_ATTEMPTS = 4
_LAST_WORDS_S = 5.0
_SOURCE_LABELS = {"synthetic": "synthetic market", "replay": "replay"}


@dataclass
class _Queue:
    channel: Channel
    waiting: list[Notice] = field(default_factory=list)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    failure: str = ""

    def offer(self, notice: Notice) -> None:
        """When the queue is full, the oldest fill makes room: a halt must outlive a flood of fills."""
        self.waiting.append(notice)
        self.woken.set()
        if len(self.waiting) > QUEUE_LENGTH:
            self.waiting.remove(next((old for old in self.waiting if old.kind == "fill"), self.waiting[0]))
            metrics.NOTIFICATIONS.labels(self.channel.name, "dropped").inc()

    async def take(self) -> Notice:
        """Urgent ones go first, since a rate limit can hold up fills for minutes."""
        while not self.waiting:
            self.woken.clear()
            await self.woken.wait()
        notice = next((each for each in self.waiting if each.kind in URGENT), self.waiting[0])
        self.waiting.remove(notice)
        return notice


class Notifier:
    def __init__(self, settings: NotifySettings, first_pause_s: float = 2.0) -> None:
        self._kinds, self._portfolios = settings.kinds, settings.portfolios
        self._queues = [_Queue(channel) for channel in open_channels(settings)]
        self._first_pause_s = first_pause_s
        self.source: str | None = None
        """Where the market comes from, so that a notice about a made-up one says so."""

    def wants(self, kind: str, portfolio: str | None = None) -> bool:
        is_followed = portfolio in (None, *self._portfolios) or EVERY_PORTFOLIO in self._portfolios
        return bool(self._queues) and (kind == "liquidation" or (kind in self._kinds and is_followed))

    def tell(self, notice: Notice) -> None:
        for queue in self._queues if self.wants(notice.kind, notice.portfolio) else ():
            queue.offer(notice)

    async def tell_now(self, notice: Notice) -> None:
        """For a process that is about to end: one short try on each channel."""
        if self.wants(notice.kind):
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WORDS_S):
                    sending = (self._send(queue, notice) for queue in self._queues)
                    await asyncio.gather(*sending, return_exceptions=True)

    def degraded(self) -> list[str]:
        return [
            f"Notifications by {queue.channel.name} are not getting through ({queue.failure})."
            for queue in self._queues
            if queue.failure
        ]

    async def run(self) -> None:
        await together(*map(self._serve, self._queues))

    async def _serve(self, queue: _Queue) -> None:
        name = queue.channel.name
        while True:
            try:
                retried = retrying(self._first_pause_s, growth=4, attempts=_ATTEMPTS)
                await retried(self._send, queue, await queue.take())
            except Undelivered as failure:
                log.warning("A notification was not delivered", channel=name, reason=str(failure))
            metrics.NOTIFICATIONS.labels(name, "failed" if queue.failure else "sent").inc()

    async def _send(self, queue: _Queue, notice: Notice) -> None:
        label = _SOURCE_LABELS.get(self.source or "", "paper trading")
        try:
            await queue.channel.send(notice, f"ReMem Trader ({label}): {notice.text} {notice.link}".rstrip())
        except Undelivered as failure:
            queue.failure = str(failure)
            raise
        queue.failure = ""
