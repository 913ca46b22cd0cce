"""The bus carries numbered messages quickly. It is not the record, so it may drop or repeat them."""

import asyncio
from collections import defaultdict, deque
from contextlib import suppress
from typing import NamedTuple, Protocol


class Delivery(NamedTuple):
    seq: int
    body: str
    receipt: str = ""


class Bus(Protocol):
    """No method raises when the transport is down: `up` turns false, and readers ask the owner."""

    up: bool
    trouble: str
    """Why it was last down."""

    async def publish(self, topic: str, seq: int, body: str) -> None: ...

    async def receive(self, topic: str, group: str, wait_s: float) -> list[Delivery]:
        """What `group` has not been given yet, oldest first. Waits up to `wait_s` for the first."""

    async def acknowledge(self, topic: str, group: str, deliveries: list[Delivery]) -> None: ...

    async def close(self) -> None: ...


class LocalBus:
    """The bus within one process."""

    up, trouble = True, ""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._queues: dict[str, dict[str, tuple[deque[Delivery], asyncio.Event]]] = defaultdict(dict)

    async def publish(self, topic: str, seq: int, body: str) -> None:
        for queue, arrived in self._queues[topic].values():
            queue.append(Delivery(seq, body))
            arrived.set()

    async def receive(self, topic: str, group: str, wait_s: float) -> list[Delivery]:
        if group not in self._queues[topic]:
            self._queues[topic][group] = deque(maxlen=self._cap), asyncio.Event()
        queue, arrived = self._queues[topic][group]
        if not queue:
            arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_s):
                    await arrived.wait()
        deliveries = list(queue)
        queue.clear()
        return deliveries

    async def acknowledge(self, topic: str, group: str, deliveries: list[Delivery]) -> None:
        """Nothing is held after delivery."""

    async def close(self) -> None:
        self._queues.clear()
