"""Closes a bot's files to other users. Whatever else a home's folder holds stays as it is."""

import re
import stat
from contextlib import suppress
from pathlib import Path

_FOLDERS = {
    "checkpoints": r"(current|slow|(\w+-)?[0-9a-f]{12})\.safetensors|schedule\.json",
    "logs": r"remem\.log(\.\d+)?",
    "runs": r"\d+",
    "cache": r"vectors",
    "locks": r"[a-z]+\.lock",
    "secrets": r"(token|peers|id)(\.lock)?|(tokens|model-keys)\.(json|lock)",
    "damaged": r".+\.\d{10}",
    "restored": r"remem\.toml",
}
"""The folders of a home, and what the bot writes in each."""
_FILES = (
    r"(feed|memory|reasoning|executor|gateway)\.sqlite3(-wal|-shm)?"
    r"|gateway\.url|last-start\.toml|entries\.json"
)
BOTS_OWN = re.compile("|".join([_FILES, *_FOLDERS]))
"""The names that the bot itself writes in a home."""
_FOR_THE_BOT = re.compile(
    r"remem\.toml|strategies|__pycache__|replies\.sqlite3.*|.+\.(py|jinja|safetensors|tar\.gz)"
)


def close_to_others(*paths: Path) -> None:
    """What is missing, or is not ours to change, is passed over."""
    for path in paths:
        with suppress(OSError):
            if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                path.chmod(mode & ~0o077)


def close_home(root: Path) -> None:
    with suppress(OSError):
        is_own = _is_the_bots_own(root)
        close_to_others(*(path for path in root.iterdir() if re.fullmatch(_FILES, path.name)))
        for name, written in _FOLDERS.items():
            entries = list((root / name).glob("*"))
            own = [path for path in entries if re.fullmatch(written, path.name)]
            is_shared = own != entries and (not is_own or (root / name).is_symlink())
            close_to_others(*own, *[root / name] * (not is_shared))
        if is_own:
            close_to_others(root)


def _is_the_bots_own(root: Path) -> bool:
    """Not a folder that the user works in, that all may write in as in /tmp, or that holds other things."""
    if root.parent.name == ".remem":
        return True
    if Path.cwd().is_relative_to(root.resolve()) or root.stat().st_mode & stat.S_ISVTX:
        return False
    return all(BOTS_OWN.fullmatch(path.name) or _FOR_THE_BOT.fullmatch(path.name) for path in root.iterdir())
