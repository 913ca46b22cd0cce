"""What settings may hold. The parser and the models take far too long over what is much deeper or longer."""

import re
import tomllib
from typing import Any

from remem.errors import UserError

MAX_DEPTH = 16
MAX_WORD = 10_000
MAX_NAMED_TABLES = 1_000
_LONG_WORD = re.compile(rf"(?<!\w)\w{{{MAX_WORD + 1}}}", re.ASCII)
_KEY_PART = r"""[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_DEPTH}}}[.=\]]")


def too_deep(where: object) -> UserError:
    return UserError(
        f"{where} is nested more than {MAX_DEPTH} levels deep, which no setting is. "
        "Check its dotted keys and its brackets."
    )


def check_depth(value: object, where: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise too_deep(where)


def read_toml(text: str, where: object) -> dict[str, Any]:
    """A long dotted key is looked for first: `tomllib` needs time and memory by the square of its parts."""
    if _DEEP_KEY.search(text):
        raise too_deep(where)
    if _LONG_WORD.search(text):
        raise UserError(f"{where} holds a word or a number of over {MAX_WORD:,} characters. Shorten it.")
    try:
        tree = tomllib.loads(text)
    except RecursionError:
        raise too_deep(where) from None
    check_depth(tree, where)
    return tree
