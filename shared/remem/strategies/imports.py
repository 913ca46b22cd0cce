"""Keeps the modules that a user's strategy imports from beside it apart from every other strategy's."""

import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from importlib import machinery
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

_ONE_AT_A_TIME = threading.RLock()
"""`sys.modules` is shared by all threads."""


class OwnModules:
    """The modules of one strategy file. They can be imported only while it is `in_use`.

    Each is read from its source when it is first imported, so the next backtest sees every edit.
    """

    def __init__(self, folder: Path) -> None:
        self._folders = [str(folder)]
        """Its own, and those that it has added to `sys.path`."""
        self._modules: dict[str, ModuleType] = {}
        self._names: set[str] = set()
        """The top-level names of its modules."""
        self._outer_path: list[str] = []
        self.digests: dict[str, str] = {}
        """Of each module's source as it was run, by the module's name."""

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The program's own modules of the same names are hidden meanwhile."""
        with _ONE_AT_A_TIME:
            self._outer_path, self._names = list(sys.path), self._names_in(self._folders)
            hidden = self._take_out(self._names)
            sys.modules.update(self._modules)
            sys.path += self._folders
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._folders, sys.path[:] = self._search_path(), self._outer_path
                self._modules = self._take_out(self._names)
                sys.modules.update(hidden)

    def adopted(self, value: object) -> object:
        """A parameter of a class from beside the strategy is made again, with its own copy of the class."""
        items = [*value.values()] if isinstance(value, dict) else value
        kinds = map(type, items) if isinstance(items, list | tuple) else [type(value)]
        homes = {kind.__module__.partition(".")[0] for kind in kinds} - {"builtins"}
        if not homes or not homes & self._names_in(self._folders):
            return value
        pickled = pickle.dumps(value)
        with self.in_use():
            return pickle.loads(pickled)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python asks this for every import. An installed package outranks a file of the same name."""
        top = name.partition(".")[0]
        if top not in self._names and (path is not None or _is_installed(top)):
            return None
        for folder in self._search_path() if path is None else path:
            if spec := self._find_in(folder, name):
                self._names.add(top)
                return spec
        return None

    def _search_path(self) -> list[str]:
        added = [str(folder) for folder in sys.path if folder not in self._outer_path]
        return list(dict.fromkeys([*self._folders, *added]))

    def _find_in(self, folder: str, name: str) -> ModuleSpec | None:
        def source_loader(name: str, path: str) -> _FreshLoader:
            return _FreshLoader(name, path, self.digests)

        extensions = machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES
        spec = FileFinder(folder, extensions, (source_loader, [".py"])).find_spec(name)  # type: ignore[arg-type]
        is_a_plain_folder = spec is not None and spec.loader is None
        return None if is_a_plain_folder and "." not in name and _is_elsewhere(name) else spec

    def _names_in(self, folders: Sequence[str]) -> set[str]:
        """The top-level names among the loaded modules that it would import from those folders."""
        on_disk = {entry.name.partition(".")[0] for folder in folders for entry in Path(folder).glob("*")}
        clashes = (name for name in on_disk & sys.modules.keys() - {"__main__"} if not _is_installed(name))
        own = {name for name in clashes if any(self._find_in(folder, name) for folder in folders)}
        return own | {name.partition(".")[0] for name in self._modules}

    @staticmethod
    def _take_out(names: set[str]) -> dict[str, ModuleType]:
        found = [name for name in list(sys.modules) if name.partition(".")[0] in names] if names else []
        return {name: sys.modules.pop(name) for name in found}


class _FreshLoader(SourceFileLoader):
    """Python's cached bytecode misses an edit that keeps the size, within the same second."""

    def __init__(self, name: str, path: str, digests: dict[str, str]) -> None:
        super().__init__(name, path)
        self._digests = digests

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        self._digests[fullname] = digest_of(source)
        return self.source_to_code(source, self.path)


def digest_of(code: bytes) -> str:
    return sha256(code).hexdigest()[:12]


def _is_installed(name: str) -> bool:
    libraries = [
        folder for folder in map(str, sys.path) if folder.endswith(("site-packages", "dist-packages"))
    ]
    is_ours = name.partition("_")[0] == "remem" and name in sys.modules
    return is_ours or name in sys.stdlib_module_names or PathFinder.find_spec(name, libraries) is not None


def _is_elsewhere(name: str) -> bool:
    """Whether a module or a package with code has that name. A plain folder never hides one."""
    finders = (finder for finder in sys.meta_path if not isinstance(finder, OwnModules))
    return any((spec := finder.find_spec(name, None)) and spec.origin for finder in finders)
