"""Tells when two functions or parameters are the same, though a strategy makes them anew on every bar."""

import hashlib
import inspect
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType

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

    Of a strategy that a function holds as `self`, only the attributes among the `names` in the function's
    code count. So its other state can change, and its indicators stay worked out.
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
            code = getattr(inspect.unwrap(value.__func__), "__code__", None)
            return of(value.__func__), of(value.__self__, names=code and _names_in(code))
        case FunctionType():
            held = [cell.cell_contents for cell in value.__closure__ or ()], value.__defaults__
            return value.__code__, of((*held, value.__kwdefaults__), names=_names_in(value.__code__))
    if isinstance(value, Hashable) and type(value).__eq__ is not object.__eq__:
        return value
    return _ByIdentity(value), tuple((name, of(each)) for name, each in _attributes(value, names))


def _attributes(value: object, names: frozenset[str] | None) -> Iterator[tuple[str, object]]:
    """Those of a strategy that the code names, or that the methods which it names do."""
    if hasattr(type(value), "targets"):
        read = None if names is None else _with_those_of_methods(type(value), names)  # type: ignore[arg-type]
        yield from ((name, each) for name, each in vars(value).items() if read is None or name in read)


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> frozenset[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(code.co_names).union(*inner)


@lru_cache(maxsize=256)
def _with_those_of_methods(kind: type, names: frozenset[str]) -> frozenset[str]:
    members = (getattr(kind, name, None) for name in names)
    functions = (each.fget if isinstance(each, property) else each for each in members)
    more = names.union(*(_names_in(each.__code__) for each in functions if isinstance(each, FunctionType)))
    return names if more == names else _with_those_of_methods(kind, more)
