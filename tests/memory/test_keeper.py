"""What status says of an index that comes and goes."""

import asyncio

import pytest

from remem.errors import Unavailable
from remem.market.timescale import Timescale
from remem.memory.bank import MemoryBank
from remem.memory.index.arrays import ArrayIndex
from remem.memory.index.base import IndexLost
from remem.settings.memory import MemorySettings
from remem.times import MINUTE
from remem_memory.index.keeper import IndexKeeper


def lose():
    raise IndexLost("it is down")


async def test_an_unreachable_index_is_told_until_it_is_whole_again():
    index = ArrayIndex()
    keeper = IndexKeeper(index, asyncio.Condition())
    with pytest.raises(Unavailable):
        await keeper.run(lose)
    await keeper.run(lambda: "an answer that was at hand")
    assert "unreachable" in keeper.faults()[0]

    bank = MemoryBank(MemorySettings(), Timescale(MINUTE), index)
    upkeep = asyncio.create_task(keeper.keep_in_step(bank))
    for _ in range(20):
        await asyncio.sleep(0)
    upkeep.cancel()
    assert keeper.faults() == []
