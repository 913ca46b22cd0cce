"""Passwords and keys inside URLs, which are as secret as those with a setting of their own."""

import re
from urllib.parse import unquote

HIDDEN = "**********"

# A password may hold @ or /, so it runs to the last @. A user name on its own is a token.
_IN_URL = re.compile(
    r"(?:(?<=://)|^(?![\w+.-]+://))[^\s:/@]*:(?!\d+/)(?P<password>\S+)(?=@)"
    r"|(?<=://)(?P<token>[^\s:/@]+)(?=@)"
    r"|[?&][\w-]{0,40}(?:key|token|secret|pass|password|auth|sig|signature)=(?P<key>[^&#\s]+)",
    re.IGNORECASE,
)


def passwords_in(text: str) -> list[str]:
    """Each as it is written, and as a server would read it."""
    written = [match[match.lastgroup or 0] for match in _IN_URL.finditer(text)]
    return list(dict.fromkeys([*written, *map(unquote, written)]))


def hide_passwords(text: str) -> str:
    return _IN_URL.sub(lambda match: match[0].removesuffix(match[match.lastgroup or 0]) + HIDDEN, text)
