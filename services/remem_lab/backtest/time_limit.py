"""Ends a backtest whose strategy hangs."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stuck(BaseException):
    """No `Exception`, so that a strategy's own `except` does not swallow it."""


@contextmanager
def must_advance(position: Callable[[], object], seconds: float) -> Iterator[None]:
    """Raises `Stuck` once `position` has been the same for that long.

    It needs an interval timer, so it watches nothing on Windows or outside the main thread.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    last, since = position(), time.monotonic()

    def look(*_: object) -> None:
        nonlocal last, since
        if (now := position()) != last:
            last, since = now, time.monotonic()
        elif time.monotonic() - since >= seconds:
            raise Stuck

    outer_handler, period = signal.signal(signal.SIGALRM, look), min(seconds / 4, 1)
    outer_timer = signal.setitimer(signal.ITIMER_REAL, period, period)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *outer_timer)
        signal.signal(signal.SIGALRM, outer_handler)
