"""Notices when a strategy fetches data by itself, where the look-ahead check cannot alter the future.

It finds accidents, and is no sandbox.
"""

import ast
import dis
import inspect
import os
import re
import sys
import sysconfig
import textwrap
import zoneinfo
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

import remem
import remem_lab
from remem.files.formats.sources import DATA_SUFFIXES
from remem.strategies import views
from remem.strategies.catalog import StrategySource

_DEEDS = {
    **dict.fromkeys(("socket.connect", "socket.sendto", "socket.getaddrinfo"), "uses the network"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), "starts a process"),
}
_DATA_SUFFIXES = DATA_SUFFIXES | {".npy", ".npz", ".pkl", ".pickle", ".h5", ".db", ".sqlite", ".sqlite3"}
_READERS = re.compile(
    r"(read|scan)_(csv|parquet|ipc|feather|(nd)?json|excel|ods|avro|orc|delta|iceberg|table|hdf|pickle|sql"
    r"|database|text|bytes)\w*|loadtxt|genfromtxt|open_(csv|file|dataset)|memory_map|Parquet(File|Dataset)"
)
_NATIVE_LIBRARIES = ("duckdb", "h5py", "fastexcel", "pyarrow.dataset", "connectorx", "psycopg2", "pycurl")

_FEWEST_VALUES = 100
"""A table of fewer is more likely a strategy's own constants than a market's history."""

_watching: list["OwnReads"] = []


class OwnReads:
    """Python reports what it opens while the strategy runs. Its source shows what polars or Arrow would,
    and what it reads only at times that the check does not trade.
    """

    def __init__(self, strategy: object) -> None:
        """`strategy` is a `StrategySource`, or else a class, an instance or a function."""
        self._code: dict[str, bytes] = {}
        """By file: the strategy's, and that of each module of the user's that has been run."""
        self._functions: list[FunctionType] = []
        """Of a Python object. The rest of their file is a script, which may well read the bars."""
        self._seen: dict[str, str] = {}
        self._held: list[str] = []
        if not isinstance(strategy, StrategySource):
            self._functions, self._held = _parts_of(strategy)
        elif strategy.path:
            self._code[str(strategy.path)] = strategy.code

    @property
    def found(self) -> list[str]:
        """Each as in "reads prices.csv (mine.py, line 3)"."""
        in_source = {place: deed for file, code in self._code.items() for place, deed in reads_in(file, code)}
        in_source |= {place: deed for each in self._functions for place, deed in _reads_in_function(each)}
        return [*(f"{deed} ({place})" for place, deed in (in_source | self._seen).items()), *self._held]

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Build the strategy within this, as well as run it."""
        if not (self._code or self._functions):
            yield
            return
        _listen()
        _watching.append(self)
        try:
            yield
        finally:
            _watching.remove(self)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            self._note_module(getattr(arguments[0], "co_filename", ""))
        elif deed := _deed(event, arguments):
            place, is_importing = self._caller(sys._getframe())
            if place and (not is_importing or (event == "open" and _is_data(os.fsdecode(arguments[0])))):
                self._seen.setdefault(place, deed)

    def _note_module(self, file: str) -> None:
        if file not in self._code and file.endswith(".py") and not _is_installed(file):
            self._code[file] = b""
            with suppress(OSError):
                self._code[file] = Path(file).read_bytes()

    def _caller(self, frame: FrameType | None) -> tuple[str, bool]:
        """The line of the user's that led here, if any, and whether it is importing a library."""
        is_importing = False
        while frame and (file := frame.f_code.co_filename) != views.__file__:  # `Market` may load a model
            if file in self._code or any(frame.f_code is each.__code__ for each in self._functions):
                return _place(file, frame.f_lineno), is_importing
            is_importing |= file.startswith("<frozen importlib")
            frame = frame.f_back
        return "", False


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so a process has one."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watching and (event in ("open", "exec", "sqlite3.connect") or event in _DEEDS):
            _watching[-1].hear(event, arguments)

    _system_folders()
    sys.addaudithook(hook)


def _deed(event: str, arguments: tuple[Any, ...]) -> str:
    """Empty for what can tell it nothing of the market, such as writing a log."""
    if event in _DEEDS:
        return _DEEDS[event]
    if not isinstance(arguments[0], str | bytes | os.PathLike):
        return ""
    file = os.fsdecode(arguments[0])
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        return ""
    is_code = file.endswith(".py") or "__pycache__" in file
    return "" if is_code or file in ("", ":memory:") or _is_installed(file) else f"reads {Path(file).name}"


def _is_data(file: str) -> bool:
    """A library that is being imported may read its settings and caches, which are in hidden folders."""
    path = Path(file).absolute()
    is_hidden = any(part.startswith(".") and part != ".." for part in path.parts) or "Caches" in path.parts
    return path.suffix.lower() in _DATA_SUFFIXES and not is_hidden


def _is_installed(file: str) -> bool:
    return os.path.abspath(file).startswith(_system_folders())  # noqa: PTH100


@cache
def _system_folders() -> tuple[str, ...]:
    libraries = [each for each in map(str, sys.path) if each.endswith(("site-packages", "dist-packages"))]
    libraries += [sysconfig.get_path("stdlib"), *remem.__path__, *remem_lab.__path__]
    system = ["/proc", "/sys", "/etc", "/usr/share", "/usr/lib", *zoneinfo.TZPATH]
    return (*(f"{folder}{os.sep}" for folder in libraries + system), os.devnull, "/dev/urandom")


def _parts_of(strategy: object) -> tuple[list[FunctionType], list[str]]:
    """The user's functions that a Python object is made of or names, and the tables that they can reach."""
    functions, held, seen = [], [], dict[int, object]()
    named: list[tuple[str, object]] = [("", strategy)]
    while named:
        name, value = named.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            if not _is_installed(value.__code__.co_filename):
                functions.append(value)
                named += _named_by(value).items()
        elif isinstance(value, partial):
            named += [(name, each) for each in (value.func, *value.args, *value.keywords.values())]
        elif isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
            named += [(name, value.__func__), (name, getattr(value, "__self__", None))]
        elif inspect.isclass(value):
            own = (kind for kind in value.__mro__ if _is_users(kind))
            named += [
                (key, each)
                for kind in own
                for key, each in vars(kind).items()
                if key[:2] != "__" or callable(each)
            ]
        elif _is_a_table(value):
            held.append(f"holds data of its own in `{name}`")
        elif isinstance(value, Mapping | list | tuple):
            named += [(name, each) for each in (value.values() if isinstance(value, Mapping) else value)]
        elif _is_users(type(value)):
            named += [("", type(value)), *getattr(value, "__dict__", {}).items()]
    return functions, sorted(set(held))


def _named_by(function: FunctionType) -> dict[str, object]:
    """Its globals, its closure and its defaults. A comprehension or a lambda in it has code of its own."""
    codes, named = [function.__code__], dict[str, object]()
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        loads = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
        named |= {name: function.__globals__[name] for name in loads if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            named[name] = cell.cell_contents
    return named | {name: each.default for name, each in inspect.signature(function).parameters.items()}


def _is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return (
        not _is_installed(file) if file else kind.__module__.partition(".")[0] not in sys.stdlib_module_names
    )


def _is_a_table(value: object) -> bool:
    with suppress(TypeError):
        return isinstance(value, Sized) and not isinstance(value, str) and len(value) >= _FEWEST_VALUES
    return False


def _reads_in_function(function: FunctionType) -> Iterator[tuple[str, str]]:
    with suppress(OSError):
        lines, first = inspect.getsourcelines(function)
        code = "\n" * (first - 1) + textwrap.dedent("".join(lines))
        yield from reads_in(function.__code__.co_filename, code.encode())


def reads_in(file: str, code: bytes) -> Iterator[tuple[str, str]]:
    """The place and the deed of each that shows in the source."""
    with suppress(SyntaxError, ValueError, RecursionError):
        tree = ast.parse(code)
        tree.body = [each for each in tree.body if not _is_for_scripts(each)]
        for node in ast.walk(tree):
            if isinstance(node, ast.expr | ast.stmt) and (name := _reader_in(node)):
                yield _place(file, node.lineno), f"reads with {name}"


def _is_for_scripts(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _reader_in(node: ast.AST) -> str:
    names: list[str] = []
    match node:
        case ast.Call(ast.Name("open"), arguments, keywords):
            modes = [*arguments[1:2], *(each.value for each in keywords if each.arg == "mode")]
            return "" if modes and "r" not in ast.unparse(modes[0]) else "open"
        case ast.Attribute(attr=name):
            names = [name]
        case ast.Import(aliases):
            names = [each.name for each in aliases]
        case ast.ImportFrom(str(module), aliases):
            names = [module, *(each.name for each in aliases), *(f"{module}.{each.name}" for each in aliases)]
    return next((name for name in names if name in _NATIVE_LIBRARIES or _READERS.fullmatch(name)), "")


def _place(file: str, line: int) -> str:
    return f"{Path(file).name}, line {line}"
