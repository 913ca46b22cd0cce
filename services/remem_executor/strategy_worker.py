"""The child process in which a user's strategy runs, and the messages that it exchanges with the executor."""

import os
import pickle
import sys
import threading
import time
import traceback
from typing import Any, BinaryIO, NamedTuple

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.portfolio.state import Targets
from remem.strategies import views
from remem.strategies.answers import ask
from remem.strategies.base import period_of
from remem.strategies.catalog import StrategySource
from remem.strategies.recent import MarketUpdate, RecentMarket

LENGTH_BYTES = 8


class Start(NamedTuple):
    source: StrategySource
    params: dict[str, Any]
    interval: int
    bars_kept: int


class Started(NamedTuple):
    period: int


class Question(NamedTuple):
    market: MarketUpdate
    portfolio: views.Portfolio


class Answer(NamedTuple):
    time: int
    targets: Targets | None


class Failure(NamedTuple):
    message: str
    traceback: str = ""


def framed(message: object) -> bytes:
    body = pickle.dumps(message)
    return len(body).to_bytes(LENGTH_BYTES) + body


def main() -> None:
    """What the strategy prints goes to standard error, and it reads nothing from standard input."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    start: Start = _read(questions)
    try:
        strategy = start.source.build(start.params)
    except UserError as error:
        answers.write(framed(_failure(error)))
        return
    answers.write(framed(Started(period_of(strategy.every))))
    data = RecentMarket(Timescale(start.interval), start.bars_kept)
    while question := _read(questions):
        data.take(question.market)
        now = data.latest.time
        try:
            answers.write(framed(Answer(now, ask(strategy, views.Market(data, now), question.portfolio))))
        except UserError as error:
            answers.write(framed(_failure(error)))


def _read(pipe: BinaryIO) -> Any:
    """None once the executor has gone."""
    length = int.from_bytes(pipe.read(LENGTH_BYTES))
    return pickle.loads(pipe.read(length)) if length else None


def _failure(error: UserError) -> Failure:
    return Failure(
        str(error), "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
    )


def _end_with_parent(parent: int) -> None:
    """A hung strategy would otherwise outlive an executor that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)
