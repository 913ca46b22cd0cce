"""Secrets that have no setting of their own: those inside URLs, and those among a strategy's parameters."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

HIDDEN = "**********"
SHORTEST_SECRET = 8
"""Of those that are searched for. A shorter one, such as a local server's "none", matches ordinary words."""
SCOPED_TOKEN = re.compile(r"remem_[0-9a-f]{8}_[\w-]{32}", re.ASCII)
"""An agent's or a reader's. Only their hashes are kept, so they are known by their look."""

# A password may hold @ or /, so it runs to the last @. A user name on its own is a token.
_IN_URL = re.compile(
    r"(?:(?<=://)|^(?![\w+.-]+://))[^\s:/@]*:(?!\d+/)(?P<password>\S+)(?=@)"
    r"|(?<=://)(?P<token>[^\s:/@]+)(?=@)"
    r"|[?&][\w-]{0,40}(?:key|token|secret|pass|password|auth|sig|signature)=(?P<key>[^&#\s]+)",
    re.IGNORECASE,
)

# These three are matched against a name's words in lower case, with a space between them.
_SECRET_NAME = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authori[sz]ation|webhook|mnemonic|seed phrase|token\b"
    r"|(api|access|private|licen[cs]e) ?key|\b(pwd|auth|bearer|cookie|jwt|dsn)\b|\bpass$"
)
_KEY_NAME = re.compile(r"(key|keys|tokens)\b")
"""Secret only where the value is long enough for a key."""
_HARMLESS_NAME = re.compile(r"\b(sort|rank|group|cache|column|feature|price) keys?$|\b(low|high|band) pass$")
_A_COIN = re.compile(r"(\d*[A-Z]{2,6}|[a-z]{2,4})([-/_]?(USD[TC]?|usd[tc]?))?")
_LEAST_SECRET_NUMBER = 100_000


def passwords_in(text: str) -> list[str]:
    """Each as it is written, and as a server would read it."""
    written = [match[match.lastgroup or 0] for match in _IN_URL.finditer(text)]
    return list(dict.fromkeys([*written, *map(unquote, written)]))


def hide_passwords(text: str) -> str:
    return _IN_URL.sub(lambda match: match[0].removesuffix(match[match.lastgroup or 0]) + HIDDEN, text)


def hide_tokens(text: str) -> str:
    return SCOPED_TOKEN.sub("[secret]", text)


def hide_secret_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which a value under a name such as `token` or `api_key` is hidden, however deep it lies."""
    return {name: _hidden(value, [str(name)]) for name, value in parameters.items()}


def secret_parameters(value: object, names: tuple[str, ...] = ()) -> Iterator[str]:
    """The texts that `hide_secret_parameters` hides."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from secret_parameters(inner, (*names, str(name)))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from secret_parameters(inner, names)
    elif isinstance(value, str) and any(_is_secret(name, value) for name in names):
        yield value


def _hidden(value: Any, names: list[str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _hidden(inner, [*names, str(name)]) for name, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_hidden(inner, names) for inner in value)
    if any(_is_secret(name, value) for name in names):
        return HIDDEN
    return hide_passwords(value) if isinstance(value, str) else value


def _is_secret(name: str, value: object) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if value is None or isinstance(value, bool | float) or _HARMLESS_NAME.search(words):
        return False
    if isinstance(value, int):
        return bool(_SECRET_NAME.search(words)) and ("passw" in words or value >= _LEAST_SECRET_NUMBER)
    if isinstance(value, str):
        if not value or ("token" in words and _A_COIN.fullmatch(value)):
            return False
        if _KEY_NAME.search(words) and len(value) >= SHORTEST_SECRET and " " not in value:
            return True
    return bool(_SECRET_NAME.search(words))


HIDDEN_IN_LOGS: set[str] = set()


def hide_in_logs(secrets: Iterable[str]) -> None:
    HIDDEN_IN_LOGS.update(secrets)
