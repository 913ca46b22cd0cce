"""In a replay, the feed releases the next bar only when every service has committed this one."""

from contextlib import suppress

from pydantic import ValidationError

from remem.contracts.common import Message
from remem.runtime.bus import Bus

_TOPIC = "committed"
READERS = ("memory", "reasoning", "executor")


class _Committed(Message):
    service: str
    batch_seq: int
    outbox_seq: int


async def report(bus: Bus, service: str, batch_seq: int, outbox_seq: int = 0) -> None:
    """Readers repeat this while idle, so a lost report only delays the replay."""
    body = _Committed(service=service, batch_seq=batch_seq, outbox_seq=outbox_seq).model_dump_json()
    await bus.publish(_TOPIC, batch_seq, body)


class Barrier:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._latest: dict[str, _Committed] = {}

    async def wait(self, batch_seq: int) -> int:
        """Wait until all readers have committed `batch_seq`. Returns the head of reasoning's outbox."""
        while any(name not in self._latest or self._latest[name].batch_seq < batch_seq for name in READERS):
            deliveries = await self._bus.receive(_TOPIC, "feed", 1.0)
            for delivery in deliveries:
                with suppress(ValidationError):
                    committed = _Committed.model_validate_json(delivery.body)
                    self._latest[committed.service] = committed
            await self._bus.acknowledge(_TOPIC, "feed", deliveries)
        return self._latest["reasoning"].outbox_seq
