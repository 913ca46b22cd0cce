"""Where an evaluation's jobs run."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from remem.errors import UserError


@contextmanager
def open_workers(count: int, dask_address: str | None = None) -> Iterator[Executor]:
    if dask_address:
        with _cluster(dask_address) as cluster:
            yield cluster
        return
    spawn = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, spawn) if count > 1 else ThreadPoolExecutor(1)
    try:
        yield pool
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
