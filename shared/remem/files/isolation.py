"""Decodes Parquet, Feather and workbooks in a child process whose memory and time are watched.

Their libraries allocate whatever a file claims to need, and end the process when that fails.
An ordinary Parquet file, whose claims have been checked, is spared the child.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, cast

import psutil

from remem.errors import UserError
from remem.files import decoder, parquet
from remem.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, SPLIT_IT, unpacked_limit
from remem.files.table import damaged

_IDLE_S = 5
"""One child serves a folder of files, and then gives its memory back."""
_WATCH_EVERY_S = 0.01
_STRAY_CELL = "If a stray cell lies far from the table, Ctrl+End finds it: delete its row and column."

_Answer = tuple[str, Any] | None


class _Child:
    def __init__(self) -> None:
        # -P keeps this folder, with its numbers.py, off the child's path.
        command = [sys.executable, "-P", decoder.__file__]
        environment = os.environ | {"RUST_BACKTRACE": "0"}  # one takes a second, and nobody would see it
        self._process = psutil.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def ask(self, request: object, memory_bytes: int, seconds: float) -> _Answer:
        """None if the child died, or took more than it may."""
        deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self._exchange, request)
            try:
                while not wait([answer], _WATCH_EVERY_S).done:
                    if self._memory() > memory_bytes or time.monotonic() > deadline:
                        break
            finally:
                if not answer.done():
                    self._kill()
        return answer.result()

    def _exchange(self, request: object) -> _Answer:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return cast(_Answer, pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def _family(self) -> list[Any]:
        """On Windows a virtual environment's python is a launcher, and the work is done by its child."""
        return [*(self._process.children() if psutil.WINDOWS else ()), self._process]

    def _memory(self) -> int:
        with suppress(psutil.Error):
            return sum(process.memory_info().rss for process in self._family())
        return 0

    def _kill(self) -> None:
        with suppress(psutil.Error):
            for process in self._family():
                process.kill()

    def close(self) -> None:
        self._kill()
        self._process.communicate()


class _Decoder:
    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._child: _Child | None = None
        self._idle: threading.Timer | None = None

    def ask(self, request: object, memory_bytes: int, seconds: float) -> _Answer:
        with self._turn:
            if self._idle:
                self._idle.cancel()
            self._child, answer = self._child or _Child(), None
            try:
                answer = self._child.ask(request, memory_bytes, seconds)
            finally:
                self._idle = threading.Timer(_IDLE_S, self._close)
                self._idle.daemon = True
                self._idle.start()
                if answer is None or answer[0] == "over":
                    self._close()
            return answer

    def _close(self) -> None:
        with self._turn:
            if self._child:
                self._child.close()
            self._child = None


_decoder = _Decoder()


def decode_binary(name: str, content: bytes, packed_bytes: int) -> decoder.Sheets:
    """A workbook's sheets by name, as text, or the one frame of a Parquet or Feather file."""
    limits = {
        "rows": MAX_ROWS,
        "columns": MAX_COLUMNS,
        "cells": MAX_CELLS,
        "bytes of text": unpacked_limit(packed_bytes),
    }
    memory_bytes = 700_000_000 + 3 * len(content) + 50 * packed_bytes
    if parquet.is_ordinary(content, unpacked_limit(packed_bytes)):
        answer: _Answer = decoder.attempt(content, limits)
    else:
        answer = _decoder.ask((content, limits), memory_bytes, seconds=60 + len(content) / 200_000)
    is_workbook = not content.startswith((b"PAR1", b"ARROW1"))
    way_out = (
        f"{_STRAY_CELL} Otherwise, split it into several files in one folder." if is_workbook else SPLIT_IT
    )
    match answer:
        case "read", sheets:
            return cast(decoder.Sheets, sheets)
        case "over", what:
            raise UserError(f"{name} has more than the limit of {limits[what]:,} {what}. {way_out}")
        case "damaged", reason:
            raise damaged(name, reason)
    raise UserError(
        f"{name} is damaged, or needs more than the limit of {memory_bytes / 1e6:,.0f} MB of memory "
        f"for a file of its size. {way_out}"
    )
