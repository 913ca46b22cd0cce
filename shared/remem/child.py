"""The one way to run a child process: users' strategies, training, workers and file decoders all use it.

`multiprocessing` would run the user's script again in each child, and put the working folder first on its
import path. This module imports only the standard library, so that a child starts quickly.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Generic, TypeVar, cast

from remem.progress import Report

T = TypeVar("T")

_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from remem.child import serve; serve()"
_LENGTH_BYTES = 8
_WATCH_EVERY_S = 0.02


class ChildEnded(Exception):
    """The child gave no answer, and cannot be asked again. The message says how it ended."""


class ChildTimedOut(ChildEnded):
    """It was ended at its time limit."""


def environment(withheld: Collection[str] = ()) -> dict[str, str]:
    """The variables of a child: this process's, but for the names in `withheld`."""
    passed = {name: value for name, value in os.environ.items() if name not in withheld}
    return passed | {"RUST_BACKTRACE": "0"}  # one takes a second to print


class Child(Generic[T]):
    """A process that calls `work` for each question, one at a time, and ends when this process does.

    `work`, its arguments and what it returns or raises are pickled. An object keeps its state between calls.
    What it prints goes to standard error, unless it is `quiet`. It lacks the `withheld` variables.
    """

    def __init__(
        self, work: Callable[..., T], *, quiet: bool = False, withheld: Collection[str] = ()
    ) -> None:
        self._unsent = [pickle.dumps(work)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, *_import_path()],
            env=environment(withheld),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            # Ctrl-C is for the parent, which ends the child. The second line is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._threads = ThreadPoolExecutor(2)  # one talks to the child, and one may watch it
        self._is_killed = False

    def ask(self, *arguments: object, seconds: float | None = None, memory_bytes: int | None = None) -> T:
        """What `work` returns or raises. A child that passes a limit is ended."""
        return self._watch(self._send(arguments, None), seconds, memory_bytes)

    def ask_async(
        self, *arguments: object, seconds: float | None = None, report: Report | None = None
    ) -> Awaitable[T]:
        """The same in an event loop. The arguments are copied at once, and may then be changed.

        With `report`, `work` is given one too. This one is called from another thread.
        """
        import asyncio

        answer = self._threads.submit(self._watch, self._send(arguments, report), seconds, None)
        return asyncio.wrap_future(answer)

    def close(self) -> None:
        """Ends the child at once, even in the middle of its work."""
        self._kill()
        self._threads.shutdown()
        with suppress(OSError), self._process:
            pass  # leaving the block closes the pipes and waits for the process

    def _send(self, arguments: tuple[object, ...], report: Report | None) -> Future[T]:
        if self._is_killed:
            raise self._ended()
        messages, self._unsent = [*self._unsent, pickle.dumps((arguments, report is not None))], []
        return self._threads.submit(self._exchange, messages, report)

    def _exchange(self, messages: list[bytes], report: Report | None) -> T:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            for message in messages:
                _write(self._process.stdin, message)
        while message := _read(self._process.stdout):
            kind, content = pickle.loads(message)
            if kind == "returned":
                return cast(T, content)
            if kind == "raised":
                raise content
            if report:
                report(*content)
        raise self._ended()

    def _watch(self, answer: Future[T], seconds: float | None, memory_bytes: int | None) -> T:
        started = time.monotonic()
        try:
            while not wait([answer], _WATCH_EVERY_S).done:
                if seconds is not None and time.monotonic() - started > seconds:
                    raise ChildTimedOut(f"it took more than {seconds:g} s")
                if memory_bytes is not None and self._memory_bytes() > memory_bytes:
                    raise ChildEnded(f"it took more than {memory_bytes / 1e6:,.0f} MB of memory")
                if self._process.poll() is not None:  # a process that it forked may hold the pipe open
                    raise self._ended()
        except BaseException:
            self._kill()
            raise
        return answer.result()

    def _memory_bytes(self) -> int:
        import psutil

        with suppress(psutil.Error):
            child = psutil.Process(self._process.pid)
            # On Windows a virtual environment's python is a launcher, and the work is done by its child.
            family = [child, *(child.children() if psutil.WINDOWS else ())]
            return sum(process.memory_info().rss for process in family)
        return 0

    def _ended(self) -> ChildEnded:
        self._kill()
        code = self._process.wait()
        return ChildEnded(f"exit code {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}")

    def _kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            with suppress(OSError):
                _kill_group(self._process.pid)


def _import_path() -> list[str]:
    """This process's. If the working folder is on it, as in a notebook, it comes last and hides no module."""
    return sorted(map(str, sys.path), key=lambda folder: Path(folder).resolve() == Path().resolve())


def _kill_group(pid: int) -> None:
    """The child, and the processes that it started."""
    if sys.platform == "win32":
        os.kill(pid, signal.SIGTERM)
    else:
        os.killpg(pid, signal.SIGKILL)


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.writelines([len(message).to_bytes(_LENGTH_BYTES), message])
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    """Empty once the other process has gone."""
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    message = pipe.read(length)
    return message if len(message) == length else b""


def serve() -> None:
    """The child's side. The pipes leave standard input and output, so that `print` cannot garble them."""
    questions = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb", closefd=False)  # open to the last, when the exit code is known
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    del sys.argv[1:]
    gc.set_threshold(50_000)  # as the command does: at 700, collecting takes a fifth of a backtest
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(questions, inbox), daemon=True).start()

    def report(*step: object) -> None:
        _write(answers, pickle.dumps(("reported", step)))

    work: Callable[..., Any] = pickle.loads(inbox.get())
    while True:
        try:
            arguments, reports = pickle.loads(inbox.get())
            call = partial(work, report=report) if reports else work
            answer = pickle.dumps(("returned", call(*arguments)))
        except Exception as error:
            error.add_note(f"In the child process:\n{traceback.format_exc()}")
            answer = pickle.dumps(("raised", error))
        _write(answers, answer)


def _listen(questions: IO[bytes], inbox: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent ends, even if it is killed, and even while `work` hangs."""
    while message := _read(questions):
        inbox.put(message)
    _kill_group(os.getpid())
