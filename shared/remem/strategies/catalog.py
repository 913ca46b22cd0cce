"""Finds a strategy by its name, or in a user's file."""

import copy
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Self

from remem.errors import UserError
from remem.strategies.answers import StrategyError, describe_failure
from remem.strategies.base import Strategy, configured
from remem.strategies.constant import Constant
from remem.strategies.debate import DebateStrategy
from remem.strategies.function import FunctionStrategy
from remem.strategies.hold import Hold
from remem.strategies.hybrid import Hybrid
from remem.strategies.imports import OwnModules, digest_of
from remem.strategies.kept_state import copies_of
from remem.strategies.model import Model
from remem.strategies.neutral import Neutral
from remem.strategies.posted import External
from remem.strategies.rl import Rl
from remem.strategies.slow_trend import SlowTrend
from remem.strategies.sma import Sma
from remem.strategies.trend import Trend

BUILT_IN: dict[str, type[Strategy]] = {
    "hybrid": Hybrid,
    "slow_trend": SlowTrend,
    "neutral": Neutral,
    "debate": DebateStrategy,
    "model": Model,
    "external": External,
    "trend": Trend,
    "sma": Sma,
    "constant": Constant,
    "hold": Hold,
    "rl": Rl,
}
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class StrategySource:
    """A built-in strategy's name, or a file with its code. It is plain data, and can go to any process."""

    name: str
    path: Path | None = None
    code: bytes = b""

    @classmethod
    def find(cls, given: str | Path) -> Self:
        """Reads a file, but runs none of it."""
        if str(given) in BUILT_IN:
            return cls(str(given))
        path = Path(given).expanduser().absolute()
        if path.suffix != ".py":
            raise UserError(
                f"There is no strategy {str(given)!r}. Choose among {', '.join(BUILT_IN)}, "
                "or name a .py file."
            )
        try:
            if path.stat().st_size > _LARGEST_FILE:
                raise UserError(f"{path} is over 1 MB. Keep a strategy's data in a file of its own.")
            return cls(path.stem, path, path.read_bytes())
        except OSError as error:
            raise UserError(f"Cannot read the strategy {path}: {error.strerror}.") from None

    @property
    def digest(self) -> str:
        return digest_of(self.code)

    def build(self, parameters: Mapping[str, object]) -> Strategy:
        """This runs a user's file."""
        if self.path is None:
            return configured(BUILT_IN[self.name](), parameters)
        parameters = {name: self._modules.adopted(value) for name, value in parameters.items()}
        with self._modules.in_use():
            kind = _only_strategy(self._run(self.path), self.path)
            kind._modules = self._modules
            try:
                return configured(kind(), parameters)
            except UserError:
                raise
            except Exception as error:
                raise StrategyError(f"Making a {kind.__name__} {describe_failure(error)}") from error

    @cached_property
    def _modules(self) -> OwnModules:
        """Its builds share them, so that a sweep imports each once."""
        return OwnModules((self.path or Path()).parent)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_modules"}

    def _run(self, path: Path) -> ModuleType:
        name = f"strategy_{digest_of(bytes(path) + self.code)}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(self.code, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise StrategyError(f"Loading {path} {describe_failure(error)}") from error
        return module


def from_object(given: object, parameters: Mapping[str, object]) -> Strategy:
    """A class, an instance or a function. An instance is copied, and stays as it was given."""
    if inspect.isclass(given) and issubclass(given, Strategy):
        return configured(given(), parameters)
    if isinstance(given, Strategy):
        twin = copy.copy(given)
        vars(twin).update(copies_of(vars(given), given, twin))
        return configured(twin, parameters)
    if callable(given):
        return configured(FunctionStrategy(given), parameters)
    raise UserError(
        f"{given!r} is no strategy. Give a built-in one's name, a .py file, a class or a function."
    )


def name_of(given: object) -> str:
    return getattr(type(given) if isinstance(given, Strategy) else given, "__name__", "own")


def _only_strategy(module: ModuleType, path: Path) -> type[Strategy]:
    """The file's one `Strategy` subclass. A base class of another in the file does not count."""
    classes = {each for _, each in inspect.getmembers(module, inspect.isclass)}
    defined = {each for each in classes if issubclass(each, Strategy) and each.__module__ == module.__name__}
    found = defined - {base for each in defined for base in each.__bases__}
    if not found:
        raise StrategyError(f"{path} has no strategy. Define a subclass of remem.strategies.Strategy in it.")
    if len(found) > 1:
        names = " and ".join(sorted(each.__name__ for each in found))
        raise StrategyError(f"{path} has several strategies: {names}. Give each a file of its own.")
    return found.pop()
