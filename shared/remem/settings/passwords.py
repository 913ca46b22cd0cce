"""Secrets that have no setting of their own: those inside URLs, and those among a strategy's parameters."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

HIDDEN = "**********"
SHORTEST_SECRET = 8
"""Of those that are searched for. A shorter one, such as a local server's "none", matches ordinary words."""

# A password may hold @ or /, so it runs to the last @. A user name on its own is a token.
_IN_URL = re.compile(
    r"(?:(?<=://)|^(?![\w+.-]+://))[^\s:/@]*:(?!\d+/)(?P<password>\S+)(?=@)"
    r"|(?<=://)(?P<token>[^\s:/@]+)(?=@)"
    r"|[?&][\w-]{0,40}(?:key|token|secret|pass|password|auth|sig|signature)=(?P<key>[^&#\s]+)",
    re.IGNORECASE,
)

_SECRET_NAME = re.compile(
    r"webhook|(token|secret|pass(word|wd|phrase)|credentials?|authorization|bearer|cookie|mnemonic"
    r"|(api|access|secret|private|licen[cs]e)_?key|(^|_)(pass|pwd|auth|dsn))s?(_?\d+)?$"
)
_MAY_BE_SECRET_NAME = re.compile(r"key$|tokens$")
"""`sort_key` and `max_tokens` hold no secret, and `binance_key` does. Only the value tells them apart."""
_LIKE_A_KEY = re.compile(r"(?=.*[\d-])\S{8,}|\S{20,}")
_A_COIN = re.compile(r"[A-Z]{2,5}(USD[TC]?)?")


def passwords_in(text: str) -> list[str]:
    """Each as it is written, and as a server would read it."""
    written = [match[match.lastgroup or 0] for match in _IN_URL.finditer(text)]
    return list(dict.fromkeys([*written, *map(unquote, written)]))


def hide_passwords(text: str) -> str:
    return _IN_URL.sub(lambda match: match[0].removesuffix(match[match.lastgroup or 0]) + HIDDEN, text)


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
    if value is None or isinstance(value, bool) or (isinstance(value, str) and not value):
        return False
    name = re.sub(r"[-. ]", "_", name.lower())
    if _MAY_BE_SECRET_NAME.search(name) and isinstance(value, str) and _LIKE_A_KEY.fullmatch(value):
        return True
    if name.endswith("tokens") or (name.endswith("token") and _A_COIN.fullmatch(str(value))):
        return False
    return bool(_SECRET_NAME.search(name))
