"""Portfolios and models that are entered while the bot runs: kept in the home, and laid over the settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, SecretStr, ValidationError

from remem.errors import UserError
from remem.home import Home, write_atomically
from remem.settings.passwords import SHORTEST_SECRET, hide_in_logs
from remem.settings.portfolios import DEFAULT_PORTFOLIOS, PortfolioSettings
from remem.settings.reasoning import DEFAULT_LLM, LlmSettings
from remem.settings.root import Settings

FORMAT = 1

Table = dict[str, Any]


class EnteredPortfolio(PortfolioSettings):
    entered_at: int
    """Wall time."""

    @property
    def stamp(self) -> str:
        return f" entered {self.entered_at}"


class Entries(BaseModel):
    """Each table has the keys of its like in the settings file."""

    format: int = FORMAT
    models: dict[str, Table] = {}
    portfolios: dict[str, Table] = {}


class ServersKey(BaseModel):
    server: str
    key: str


class ModelKeys(BaseModel):
    """Apart from the entries, so that no backup holds one."""

    format: int = FORMAT
    by_model: dict[str, ServersKey] = {}

    def key_for(self, name: str, llm: LlmSettings) -> SecretStr | None:
        """None unless it was given for this very server."""
        kept = self.by_model.get(name)
        return SecretStr(kept.key) if kept and kept.server == llm.server else None


Stored = TypeVar("Stored", Entries, ModelKeys)


class EntryBook:
    """Every service reads it, and only the gateway writes."""

    def __init__(self, home: Home, of_the_file: Settings) -> None:
        self._home, self.of_the_file = home, of_the_file
        self._read: tuple[bytes, bytes] | None = None
        self.troubles: list[str] = []
        """Why some entries do not run."""
        self._load()

    def refresh(self) -> Settings:
        """The same object until something changes. Past a file that cannot be read, the last ones stand."""
        try:
            self._load()
        except UserError as error:
            self._read, self.troubles = None, [str(error)]
        return self.settings

    @contextmanager
    def changing(self) -> Iterator[tuple[Entries, ModelKeys]]:
        """What is done to these is stored, unless the block raises."""
        self._load()
        entries, keys = self.entries.model_copy(deep=True), self.keys.model_copy(deep=True)
        yield entries, keys
        try:
            if keys != self.keys:
                self._home.secrets.mkdir(mode=0o700, exist_ok=True)
                write_atomically(self._home.model_keys, keys.model_dump_json().encode(), mode=0o600)
            write_atomically(self._home.entries, entries.model_dump_json(indent=1).encode(), mode=0o600)
        except OSError as error:
            raise UserError(
                f"Cannot write in {self._home.root} ({error.strerror}). Check the disk and the permissions."
            ) from None
        self._load()

    def is_the_files_portfolio(self, name: str) -> bool:
        return name in DEFAULT_PORTFOLIOS or name in self.of_the_file.portfolios

    def is_the_files_model(self, name: str) -> bool:
        return name == DEFAULT_LLM or name in self.of_the_file.llms

    def _load(self) -> None:
        home = self._home
        if (read := (_content(home.entries), _content(home.model_keys))) == self._read:
            return
        entries, keys = _parsed(Entries, read[0], home.entries), _parsed(ModelKeys, read[1], home.model_keys)
        self._read, self.entries, self.keys = read, entries, keys
        self.troubles = []
        self.settings = self.of_the_file
        """Those of the file, with every entry that can run."""
        self._add_models()
        self._add_portfolios()
        hide_in_logs(each.key for each in keys.by_model.values() if len(each.key) >= SHORTEST_SECRET)

    def _add_models(self) -> None:
        llms = dict(self.settings.llms)
        for name, table in self.entries.models.items():
            with self._unless_it_fails("model", name, self.is_the_files_model(name)):
                llm = LlmSettings.model_validate(table)
                llms.setdefault(name, llm.model_copy(update={"api_key": self.keys.key_for(name, llm)}))
        if self.entries.models:
            self.settings = self.settings.model_copy(update={"llms": llms})

    def _add_portfolios(self) -> None:
        for name, table in self.entries.portfolios.items():
            with self._unless_it_fails("portfolio", name, is_the_files := self.is_the_files_portfolio(name)):
                if not is_the_files:
                    self.settings = with_portfolio(
                        self.settings, name, EnteredPortfolio.model_validate(table)
                    )

    @contextmanager
    def _unless_it_fails(self, kind: str, name: str, is_the_files: bool) -> Iterator[None]:
        if is_the_files:
            self.troubles.append(f"The entered {kind} {name} gives way to the settings file's of that name.")
        try:
            yield
        except ValueError as error:
            why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            self.troubles.append(
                f"The entered {kind} {name} cannot run ({why}). Retire it, and enter it anew."
            )


def with_portfolio(settings: Settings, name: str, portfolio: PortfolioSettings) -> Settings:
    """Raises `ValueError` if it cannot run."""
    joined = settings.model_copy(update={"portfolios": settings.portfolios | {name: portfolio}})
    joined.require_runnable(name)
    return joined


def read_entries(path: Path) -> Entries:
    """Raises `UserError` if the file is damaged."""
    return _parsed(Entries, _content(path), path)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b"{}"
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the disk and the permissions."
        ) from None


def _parsed(kind: type[Stored], content: bytes, path: Path) -> Stored:
    try:
        stored = kind.model_validate_json(content)
    except ValidationError:
        lost = "portfolios and models" if kind is Entries else "models' keys"
        raise UserError(
            f"{path} is damaged. Put back a copy, or delete it and enter the {lost} anew."
        ) from None
    if stored.format > FORMAT:
        raise UserError(f"{path} has format {stored.format}. Upgrade ReMem Trader. It was not changed.")
    return stored
