"""Short SHA-256 digests of all that decides a result: data, a strategy's code and the product's own."""

import hashlib
import inspect
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import remem
import remem_lab
from remem.contracts.memory import Note
from remem.market.candles import COLUMNS, Candles
from remem.market.funding import Funding
from remem.market.series import Series
from remem.times import NEVER

_LENGTH = 12


def digest(parts: Iterable[bytes | memoryview]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return total.hexdigest()[:_LENGTH]


def of_json(value: object) -> str:
    return digest([json.dumps(value, sort_keys=True).encode()])


def of_candles(candles: Candles) -> str:
    """Only the values count, and not how their file is named, laid out or packed."""
    return digest(np.ascontiguousarray(getattr(candles, name)).data for name in COLUMNS)


def of_series(series: Series) -> str:
    return digest([series.known_at.data, series.values.data])


def of_funding(funding: Funding, end: int = NEVER) -> str:
    known = funding.times <= end
    return digest(column[known].data for column in (funding.times, funding.rates, funding.marks))


def of_notes(notes: Sequence[Note]) -> str:
    return digest(note.model_dump_json().encode() for note in notes)


@cache
def of_the_product() -> str:
    """A digest of the source, which shows changes that the version number does not."""
    packages = [Path(package.__path__[0]) for package in (remem, remem_lab)]
    return digest(path.read_bytes() for package in packages for path in sorted(package.rglob("*.py")))


def source_of(strategy: object) -> str:
    """The code of a function, a class or an instance's class. Empty where Python has not kept it."""
    written = strategy if inspect.isclass(strategy) or inspect.isroutine(strategy) else type(strategy)
    with suppress(OSError, TypeError):
        return inspect.getsource(written)
    # A notebook keeps the code of a class's methods, but not of the class.
    methods = filter(inspect.isfunction, vars(written).values()) if inspect.isclass(written) else ()
    return "".join(map(source_of, methods))
