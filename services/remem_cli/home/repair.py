"""Readies a home for a start: rebuilds what holds no record, and refuses to run on a damaged record."""

import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from filelock import FileLock

from remem.errors import UserError
from remem.home import Home, write_atomically
from remem_cli.home.damage import (
    Fault,
    advice,
    checkpoint_faults,
    digest,
    last_start_faults,
    secret_faults,
    settings_faults,
    sound_copies,
    store_faults,
)


def repair(home: Home, services: Collection[str]) -> list[str]:
    """Look after the files of `services`, whose claims the caller holds. Returns what to tell the user."""
    _require_writable(home, services)
    faults = list(store_faults(home, services))
    if lasting := [fault for fault in faults if fault.remedy != "rebuild"]:
        raise UserError("\n".join([*map(str, lasting), advice(lasting)]))
    with FileLock(home.root / "locks" / "repair.lock"):  # every service reads the secrets
        faults += secret_faults(home)
        faults += checkpoint_faults(home) if "lab" in services else []
        faults += last_start_faults(home) if "executor" in services else []
        try:
            told = [_rebuild(home, fault) for fault in faults]
            if "lab" in services:
                _keep_a_copy(home.checkpoint)
        except OSError as error:
            raise UserError(
                f"Cannot repair {home.root}: {error}. Check the disk and the permissions."
            ) from None
    return told + [f"{fault} {advice([fault])}" for fault in settings_faults(home)]


def _require_writable(home: Home, services: Collection[str]) -> None:
    for path in _written_paths(home, services):
        if path.exists() and not os.access(path, os.W_OK):
            raise UserError(
                f"Cannot write to {path}. Correct its permissions, or copy the bot to another --home "
                "with `remem backup` and `remem restore`."
            )


def _written_paths(home: Home, services: Collection[str]) -> Iterator[Path]:
    yield from (home.root, home.root / "locks", home.checkpoint.parent, home.cache, home.log.parent, home.log)
    for name in services:
        yield from home.root.glob(f"{home.store(name).name}*")


def _rebuild(home: Home, fault: Fault) -> str:
    """Each service makes anew what it finds missing, so moving a file away is most of the work."""
    kept = home.root / "damaged" / f"{fault.path.name}.{int(time.time())}"
    kept.parent.mkdir(mode=0o700, exist_ok=True)
    fault.path.replace(kept)
    if original := _newest_copy(fault.path):
        write_atomically(fault.path, original.read_bytes())
        return f"{fault} It was put back from {original.name}."
    if fault.path in (home.model_keys, home.scoped_tokens):
        lost = (
            "Enter the models' keys again"
            if fault.path == home.model_keys
            else "Make new tokens with `remem token create`"
        )
        return f"{fault} It was moved to {kept.parent}. {lost}."
    if fault.path.parent == home.secrets:
        return f"{fault} A new one replaces it. Restart any other service, and use the new login link."
    return f"{fault} It was moved to {kept.parent}, and is made anew if it is needed."


def _newest_copy(checkpoint: Path) -> Path | None:
    """current.safetensors is kept as DIGEST.safetensors, and any other NAME as NAME-DIGEST."""
    prefix = "" if checkpoint.stem == "current" else f"{checkpoint.stem}-"
    copies = [
        path
        for path, content in sound_copies(checkpoint.parent).items()
        if path == checkpoint.with_stem(prefix + digest(content))
    ]
    return max(copies, key=lambda path: path.stat().st_mtime_ns, default=None)


def _keep_a_copy(checkpoint: Path) -> None:
    """Copy the checkpoint under its digest, so that even a user's own can be checked and restored."""
    if checkpoint.exists():
        content = checkpoint.read_bytes()
        if not (copy := checkpoint.with_stem(digest(content))).exists():
            write_atomically(copy, content)
