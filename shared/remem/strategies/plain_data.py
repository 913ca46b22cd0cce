"""Plain data as JSON from which it comes back with its types, such as tuples and keys that are numbers."""

import math
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from typing import Any

import numpy as np

_DICTS: dict[str, type[dict[Any, Any]]] = {each.__name__: each for each in (dict, Counter, OrderedDict)}
_FACTORIES: dict[str, Any] = {each.__name__: each for each in (bool, int, float, str, list, dict)}


class NotPlain(Exception):
    pass


class TooManyValues(Exception):
    pass


class PlainWriter:
    def __init__(self, most_values: float = math.inf) -> None:
        """It gives up after so many values, so that a huge one is refused quickly."""
        self._room = most_values

    def encoded(self, value: object) -> object:
        """What `json` can write, and `decoded` read."""
        try:
            return self._walk(value)
        except RecursionError:  # it holds itself
            raise NotPlain from None

    def _walk(self, value: Any) -> object:
        self._room -= 1
        if self._room < 0:
            raise TooManyValues
        kind = type(value)
        if value is None or kind in (float, int, str, bool):
            return value
        if isinstance(value, np.integer | np.floating | np.bool_ | np.str_):
            return value.item()
        if kind is list:
            return [*map(self._walk, value)]
        if kind is tuple:
            return {"tuple": [*map(self._walk, value)]}
        if kind is Decimal:
            return {"Decimal": str(value)}
        if kind in _DICTS.values():
            return {kind.__name__: self._items(value)}
        if kind is defaultdict and value.default_factory in _FACTORIES.values():
            return {"defaultdict": [value.default_factory.__name__, self._items(value)]}
        raise NotPlain

    def _items(self, value: dict[object, object]) -> list[list[object]]:
        return [[self._walk(key), self._walk(each)] for key, each in value.items()]


def decoded(value: Any) -> Any:
    if type(value) is list:
        return [*map(decoded, value)]
    if type(value) is not dict:
        return value
    ((kind, content),) = value.items()
    if kind == "tuple":
        return tuple(decoded(content))
    if kind == "Decimal":
        return Decimal(content)
    if kind == "defaultdict":
        return defaultdict(_FACTORIES[content[0]], decoded(content[1]))
    return _DICTS[kind](dict(decoded(content)))
