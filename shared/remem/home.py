"""The folder that holds all of one bot's state."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from remem.errors import UserError
from remem.privacy import close_home

STORES = ("feed", "memory", "reasoning", "executor")
"""The stores that hold a record. The gateway's holds only cursors."""
SECRET = re.compile(rb"[!-~]{32,}")


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None, name: str = "live") -> Self:
        """Without a folder, the user's own home of that name."""
        return cls(Path(folder or Path.home() / ".remem" / name).expanduser().absolute())

    def store(self, service: str) -> Path:
        return self.root / f"{service}.sqlite3"

    @property
    def checkpoint(self) -> Path:
        """The policy in force. The lab replaces it by atomic rename, and the executor watches it."""
        return self.root / "checkpoints" / "current.safetensors"

    @property
    def cache(self) -> Path:
        """What can be rebuilt or fetched again, and is left out of backups."""
        return self.root / "cache"

    @property
    def runs(self) -> Path:
        """The stored backtests and sweeps."""
        return self.root / "runs"

    @property
    def log(self) -> Path:
        return self.root / "logs" / "remem.log"

    @property
    def gateway_url(self) -> Path:
        """Holds the running gateway's address, so that other commands can find it."""
        return self.root / "gateway.url"

    @property
    def last_start(self) -> Path:
        """Holds the settings that the bot last ran with, less their secrets."""
        return self.root / "last-start.toml"

    @property
    def secrets(self) -> Path:
        return self.root / "secrets"

    @property
    def entries(self) -> Path:
        """Holds the portfolios and models that were entered while the bot ran."""
        return self.root / "entries.json"

    @property
    def model_keys(self) -> Path:
        """Holds the keys of those models."""
        return self.secrets / "model-keys.json"

    @property
    def scoped_tokens(self) -> Path:
        """Holds the hashes of the tokens that open only a part of the gateway."""
        return self.secrets / "tokens.json"

    def make_private(self) -> None:
        """Make the home if it is missing, and close what the bot keeps there to other users."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        close_home(self.root)

    def create(self) -> None:
        try:
            self.make_private()
        except OSError as error:
            raise UserError(
                f"Cannot use {self.root} as the home ({error.strerror}). Choose another folder with --home."
            ) from None

    def secret(self, name: str = "token") -> str:
        """Read a secret, making it on first use. Services that start together agree on one value."""
        from filelock import FileLock  # slow to import, and a backtest takes no lock

        path = self.secrets / name
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with FileLock(path.with_suffix(".lock")):
                    if not path.exists():
                        write_atomically(path, secrets.token_urlsafe(24).encode(), mode=0o600)
            secret = path.read_bytes().strip()
        except OSError as error:
            raise UserError(
                f"Cannot use {path}: {error.strerror}. Check the disk and the permissions."
            ) from None
        if not SECRET.fullmatch(secret):
            raise UserError(f"{path} is damaged. Restart the bot, which makes a new one.")
        return secret.decode()

    @contextmanager
    def claim(self, service: str) -> Iterator[None]:
        """Be this home's only copy of a service. The system frees the claim if the process dies."""
        from filelock import FileLock, Timeout

        self.create()
        lock = FileLock(self.root / "locks" / f"{service}.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"Another bot's {service} service is running on {self.root}. "
                "Stop it first, or give this one its own folder with --home."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot write in {self.root} ({error.strerror}). Check the disk and the permissions, "
                "or choose another with --home."
            ) from None
        try:
            yield
        finally:
            lock.release()


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """A reader sees the old file or the whole new one, whenever the writer dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
