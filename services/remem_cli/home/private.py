"""Finds the secrets that are in no setting, so that a backup does not carry them off unsaid."""

import ast
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from remem.home import Home
from remem.settings.passwords import hide_secret_parameters, passwords_in, secret_parameters

_PRIVATE_NAME = re.compile(
    r"\..*|id_(rsa|dsa|ecdsa|ed25519)|.*\.(env|pem|key|p12|pfx|kdbx)"
    r"|(.*[\W_])?((api)?keys?|token|secrets?|credentials?|passw(or)?ds?)(\.\w+)?",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"""\b([\w-]{1,60})["']?[ \t]*[=:][ \t]*["']?([^\s"',\[{]{8,})""")
_URL = re.compile(r"""\b\w{1,20}://[^\s"',]{1,2000}""")
_PLAIN_DATA = re.compile(r"(keys?|tokens)=.*|.*token.*=[a-z]{1,16}|.*=[-+]?\d*\.\d+(e-?\d+)?", re.IGNORECASE)
"""Such as token=ethereum, or token_weight=0.3333333."""
_READ_BYTES = 2**16


def is_private(file: Path, folders: Sequence[Path]) -> bool:
    """Whether its name, its way from the nearest of `folders`, or its text is that of a file of keys.

    Code never is, since a strategy cannot start without it.
    """
    if file.suffix == ".py":
        return False
    for path, starts in ((file, folders), (file.resolve(), [each.resolve() for each in folders])):
        way = min((Path(os.path.relpath(path, start)).parts for start in starts), key=_steps_down)
        if any(_PRIVATE_NAME.fullmatch(part) for part in way if part != ".."):
            return True
    with suppress(OSError), file.open("rb") as stream:
        return _holds_a_key(stream.read(_READ_BYTES).decode(errors="replace"))
    return False


def _steps_down(way: tuple[str, ...]) -> int:
    return len(way) - way.count("..")


def _holds_a_key(text: str) -> bool:
    entries = _ASSIGNMENT.findall(text)
    pairs = [{name: value} for name, value in entries if not _PLAIN_DATA.fullmatch(f"{name}={value}")]
    in_urls = any(map(passwords_in, _URL.findall(text)))
    return "PRIVATE KEY-----" in text or in_urls or any(secret_parameters(pairs))


def runs_in_clear(home: Home) -> Iterator[Path]:
    """The folders of the runs in which an earlier release stored a secret parameter."""
    for record in home.runs.glob("*/run.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            specification = json.loads(record.read_bytes())["specification"]
            given = [specification["params"], (specification.get("sweep") or {}).get("grid", {})]
            if any(hide_secret_parameters(each) != each for each in given):
                yield record.parent


def drop_versions_in_clear(copy: Path) -> None:
    """An earlier release wrote every parameter into the books. Without a version, a strategy just goes on."""
    with closing(sqlite3.connect(copy, isolation_level=None)) as store:
        books = store.execute("SELECT portfolio, json_extract(body, '$.strategy_version') FROM books")
        if names := [(name,) for name, version in books.fetchall() if _is_in_clear(version or "")]:
            store.executemany(
                "UPDATE books SET body = json_remove(body, '$.strategy_version') WHERE portfolio = ?", names
            )
            store.execute("VACUUM")  # freed pages keep their text


def _is_in_clear(version: str) -> bool:
    """It ends in a list of pairs. A value that is no literal, such as a date, is no secret."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(version[version.index(" [(") + 1 :])):
            with suppress(ValueError, TypeError):
                if isinstance(node, ast.Tuple):
                    name, value = ast.literal_eval(node)
                    if hide_secret_parameters({name: value}) != {name: value}:
                        return True
    return False
