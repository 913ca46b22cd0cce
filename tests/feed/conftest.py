import asyncio
from types import SimpleNamespace

import pytest

from remem.runtime.lockstep import Barrier


@pytest.fixture
def no_readers(monkeypatch):
    """Lets a feed run in lockstep alone. It stands still after `stop_after` batches, and sets `stopped`."""
    readers = SimpleNamespace(stop_after=None, stopped=asyncio.Event())

    async def wait(barrier, batch_seq):
        if batch_seq == readers.stop_after:
            readers.stop_after = None
            readers.stopped.set()
            await asyncio.Future()
        return 0

    monkeypatch.setattr(Barrier, "wait", wait)
    return readers
