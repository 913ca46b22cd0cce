"""Tells when two functions or parameters are the same, though a strategy makes them anew on every bar."""

import hashlib
import inspect
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

_SCALARS = (str, int, float, bytes, type(None), np.generic)


@dataclass(frozen=True, eq=False)
class _ByIdentity:
    """It holds the object, so that no other can take its place in memory."""

    value: object

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value


def is_its_own_fingerprint(value: object) -> bool:
    """True of numbers, text and the functions at the top of a module or a class."""
    if isinstance(value, FunctionType):
        return not value.__closure__ and "<" not in value.__qualname__
    return isinstance(value, _SCALARS)


def fingerprint(value: object, names: frozenset[str] | None = None, within: tuple[int, ...] = ()) -> Hashable:
    """Equal for equal code that holds equal values.

    Of an object that a function holds, such as `self`, only the attributes among the `names` in its code
    count. So a strategy's other state can change, and its indicators stay worked out.
    """
    if isinstance(value, _SCALARS):
        return repr(value)
    if id(value) in within:
        return None
    of = partial(fingerprint, names=names, within=(*within, id(value)))
    match value:
        case list() | tuple():
            return tuple(map(of, value))
        case Mapping():
            return tuple((of(key), of(each)) for key, each in value.items())
        case np.ndarray():
            return value.shape, hashlib.sha256(value.tobytes()).digest()
        case partial():
            return of(value.func), of(value.args), of(value.keywords)
        case MethodType():
            method = inspect.unwrap(value.__func__)
            read = _names_read_by(method) if isinstance(method, FunctionType) else None
            return of(value.__func__), of(value.__self__, names=read)
        case FunctionType():
            held = [cell.cell_contents for cell in value.__closure__ or ()], value.__defaults__
            return value.__code__, of((*held, value.__kwdefaults__), names=_names_read_by(value))
    if type(value).__eq__ is not object.__eq__:
        with suppress(TypeError):
            hash(value)
            return value
    return _ByIdentity(value), tuple((name, of(each)) for name, each in _attributes(value, names))


def _attributes(value: object, names: frozenset[str] | None) -> Iterator[tuple[str, object]]:
    """Those that the code names, or the methods that it names. A library's private ones never count."""
    if isinstance(value, type | ModuleType):
        return
    read = None if names is None else _with_those_of_methods(type(value), names)  # type: ignore[arg-type]
    is_strategy = hasattr(type(value), "targets")
    for name, each in getattr(value, "__dict__", {}).items():
        if (read is None or name in read) and (is_strategy or not name.startswith("_")):
            yield name, each


def _names_read_by(function: FunctionType) -> frozenset[str]:
    """Also by the functions of its own module that it calls."""
    names, more = frozenset[str](), _names_in(function.__code__)
    while more != names:
        names, called = more, map(function.__globals__.get, more)
        more = names.union(*(_names_in(each.__code__) for each in called if isinstance(each, FunctionType)))
    return names


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)


@lru_cache(maxsize=256)
def _with_those_of_methods(kind: type, names: frozenset[str]) -> frozenset[str]:
    members = (getattr(kind, name, None) for name in names)
    functions = (each.fget if isinstance(each, property) else each for each in members)
    more = names.union(*(_names_read_by(each) for each in functions if isinstance(each, FunctionType)))
    return names if more == names else _with_those_of_methods(kind, more)
