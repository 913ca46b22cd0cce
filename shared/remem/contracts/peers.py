"""How a service reaches the others: directly in one process, or over HTTP."""

from dataclasses import dataclass

from remem.contracts.common import Monitored
from remem.contracts.executor import ExecutorApi
from remem.contracts.feed import FeedApi
from remem.contracts.memory import MemoryApi
from remem.contracts.reasoning import ReasoningApi

APIS: dict[str, type] = {
    "feed": FeedApi,
    "memory": MemoryApi,
    "reasoning": ReasoningApi,
    "executor": ExecutorApi,
    "lab": Monitored,
}


@dataclass(init=False)
class Peers:
    """Filled in by the wiring before any service runs. Every call may raise `Unavailable`."""

    feed: FeedApi
    memory: MemoryApi
    reasoning: ReasoningApi
    executor: ExecutorApi
    lab: Monitored
