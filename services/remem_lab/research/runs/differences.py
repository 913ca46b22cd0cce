"""What differs between a stored run and its repeat."""

from collections.abc import Container, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from remem.settings.passwords import HIDDEN
from remem_lab.assignments import dotted

_NOT_RESULTS = (
    "llm.",
    "params.",
    "assumptions.",
    "model.name",
    "checkpoint",
    "look_ahead_note",
    "notes",
    "warnings",
    "verdict",
)
"""Inputs, wording, a checkpoint file's digest, and how many of a model's replies were recorded already."""

Tree = Mapping[str, Any]


def in_figures(then: Tree, now: Tree, redefined: Container[str] = ()) -> dict[str, list[Any]]:
    """A figure that a later release has added or redefined is no difference, nor is a 0 that is now null."""
    figures = dict(_leaves(now))
    return {
        key: [value, figures.get(key)]
        for key, value in _leaves(then)
        if figures.get(key) != value and not key.startswith(_NOT_RESULTS)
        if (value, figures.get(key, value)) != (0, None) and key.rpartition(".")[2] not in redefined
    }


def in_fills(then: bytes, now: bytes) -> dict[str, list[Any]]:
    """The first line of the two CSV files that differs."""
    lines = zip_longest(then.decode(errors="replace").splitlines(), now.decode().splitlines())
    return next(({f"fill {number}": [old, new]} for number, (old, new) in enumerate(lines) if old != new), {})


def in_inputs(then: Tree, now: Tree) -> list[str]:
    """Say in sentences how two specifications differ."""
    return [
        *_in_bars("bars", then["data"], now["data"]),
        *_in_bars("daily history", then["history"], now["history"]),
        *_in_series("series", then.get("series", {}), now.get("series", {})),
        *_in_series("funding of", then.get("funding", {}), now.get("funding", {})),
        *_in_notes(then["notes"], now["notes"]),
        *_in_strategy(then["strategy"], now["strategy"]),
        *_in_values(then["params"], now["params"]),
        *_in_values(then["settings"], now["settings"]),
        *_in_values({"The model": then["model"]}, {"The model": now["model"]}),
        *_in_product(then["product"], now["product"]),
        *_in_values(then["libraries"], now["libraries"]),
    ]


def _leaves(tree: Tree) -> Iterator[tuple[str, Any]]:
    """Like `dotted`, but it also goes into lists of tables, such as a sweep's folds."""
    for key, value in dotted(tree):
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            yield from _leaves({f"{key}.{place}": each for place, each in enumerate(value, start=1)})
        else:
            yield key, value


def _in_bars(what: str, then: Tree, now: Tree) -> Iterator[str]:
    for symbol in sorted(then.keys() | now.keys()):
        old, new = then.get(symbol), now.get(symbol)
        if not (old and new):
            yield f"{symbol} is {'missing from' if old else 'new in'} the {what}."
        elif _extent(old) != _extent(new):
            yield f"{symbol} had {_extent(old)} in the {what}, and has {_extent(new)}."
        elif old != new:
            yield f"{symbol} has other values in the {what}: {old['digest']} is now {new['digest']}."


def _extent(bars: Tree) -> str:
    return f"{bars['bars']:,} bars of {bars['interval']} from {bars['from']} to {bars['to']}"


def _in_series(what: str, then: Tree, now: Tree) -> Iterator[str]:
    for name in sorted(then.keys() | now.keys()):
        if then.get(name) != now.get(name):
            old, new = (
                f"{each['values']:,} values ({each['digest']})" if each else "none"
                for each in (then.get(name), now.get(name))
            )
            yield f"The {what} {name} has changed: it had {old} in the run's time, and has {new}."


def _in_notes(then: Tree, now: Tree) -> Iterator[str]:
    if then != now:
        yield f"The news, trades or notes have changed: {then['count']:,} then, {now['count']:,} now."


def _in_strategy(then: Tree, now: Tree) -> Iterator[str]:
    if (then["name"], then["digest"]) != (now["name"], now["digest"]):
        old, new = (f"{each['name']} ({each['digest'] or 'built in'})" for each in (then, now))
        yield f"The strategy's code has changed: it was {old}, and is {new}."
    for module, digest in then["imports"].items():
        if now["imports"].get(module, digest) != digest:
            yield f"The module {module}, beside the strategy, has been edited since."


def _in_values(then: Tree, now: Tree) -> Iterator[str]:
    """Only keys that both have are compared."""
    values = dict(dotted(now))
    for key, value in dotted(then):
        if values.get(key, value) != value and HIDDEN not in repr(value):
            yield f"{key} was {value}, and is {values[key]}."


def _in_product(then: Tree, now: Tree) -> Iterator[str]:
    if then != now:
        old, new = (f"{each['version']} ({each['code']})" for each in (then, now))
        yield f"ReMem Trader's own code has changed: it was {old}, and is {new}."
