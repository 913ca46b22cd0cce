"""Where an evaluation's jobs run."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from remem.errors import UserError


@contextmanager
def open_workers(count: int, dask_address: str | None = None) -> Iterator[Executor]:
    if dask_address:
        with _cluster(dask_address) as cluster:
            yield cluster
        return
    others = set(multiprocessing.active_children())
    # Ctrl-C is for this process, which then ends the workers.
    ignore = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), signal.signal, ignore)
    try:
        yield pool
    except BrokenProcessPool:
        raise UserError("A worker died, perhaps for lack of memory. Try fewer --workers.") from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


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
