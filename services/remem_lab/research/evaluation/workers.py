"""Where an evaluation's jobs run."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from queue import LifoQueue
from typing import Any, TypeVar

from remem.child import Child, ChildEnded
from remem.errors import UserError

T = TypeVar("T")


@contextmanager
def open_workers(count: int, dask_address: str | None = None) -> Iterator[Executor]:
    if dask_address:
        with _cluster(dask_address) as cluster:
            yield cluster
        return
    try:
        with closing(_LocalWorkers(count)) as workers:
            yield workers
    except ChildEnded as how:
        raise UserError(f"A worker died ({how}), perhaps for lack of memory. Try fewer --workers.") from None


class InThisProcess(Executor):
    """Each job is done by the time that `submit` returns."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        done: Future[T] = Future()
        done.set_result(fn(*args, **kwargs))
        return done


class _LocalWorkers(ThreadPoolExecutor):
    """Each thread hands its job to an idle child process."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._children: list[Child[Any]] = [Child(operator.call) for _ in range(count)]
        self._idle: LifoQueue[Child[Any]] = LifoQueue()  # the last one used has its imports and caches warm
        for child in self._children:
            self._idle.put(child)

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._run, partial(job, *arguments, **keywords))

    def _run(self, job: Callable[[], Any]) -> Any:
        child = self._idle.get()
        try:
            return child.ask(job)
        finally:
            self._idle.put(child)

    def close(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for child in self._children:
            child.close()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError(
            "--dask needs Dask. Install this package with its extra: remem-trader[dask]."
        ) from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {address}. Start one, or leave out --dask.") from None
    with client:
        yield client.get_executor(pure=False)
