"""Loads JSON as models write it: with slips, with full-width marks, and with keys that come twice."""

# ruff: noqa: RUF001

import itertools
import re
import unicodedata
from contextlib import suppress
from typing import Any

import json_repair

Fields = dict[str, list[Any]]
"""An object. Each key is a `plain_name`, and has every value that was given for it."""

_PLAIN_MARKS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_MARKS |= str.maketrans("、【】\u3000", ",[] ")
_DECIMAL_STOP = r"(?<=\d)[。｡](?=\d)"
"""A Chinese keyboard's full stop, typed for a decimal point."""
_COMMA, _COLON, _CLOSERS, _OPENERS = ",，、", ":：", r"}\]｝］】", r"{\[｛［【"
_QUOTES = "\"'“”＂‘＇"

_BARE_KEY = rf"[A-Za-z_]\w*+\s*+[{_COLON}]"
_BARE_ITEM = rf"(?:-?[\d.．。｡]++|true|false|null)\s*+[{_COMMA}{_CLOSERS}]"
_NEXT_ITEM = rf"\s*+(?:[{_QUOTES}{_OPENERS}{_CLOSERS}]|//|{_BARE_ITEM}|{_BARE_KEY})"
_AFTER_A_STRING = rf"(?=\s*+(?:[{_COLON}{_CLOSERS}]|[{_COMMA}]{_NEXT_ITEM}|//)|\s++[{_QUOTES}])"
"""Models leave quotes in a text unescaped, so a quote ends a string only where JSON goes on after it."""


def _string(opens: str, closes: str, whole: str = r"\\.") -> str:
    """No string ends inside what `whole` matches."""
    return rf"{opens}(?:{whole}|[^\\])*?(?:{closes}{_AFTER_A_STRING}|\\?\Z)"


_TOKEN = re.compile(
    "|".join(
        (
            _string('"', '"'),
            _string(r"(?<!\w)'", "'"),
            "(?P<wide>{}|{})".format(
                _string("[“”＂]", '[“”＂"]', r"\\.|“[^“”]*+”"), _string(r"(?<!\w)[‘＇]", "[’＇]")
            ),
            rf"[{_COMMA}](?!{_NEXT_ITEM})",  # in a text without quotes
            rf"(?P<point>{_DECIMAL_STOP})",
            r"(?P<mark>[^\x00-\x7f])",
        )
    ),
    re.S,
)
_ESCAPE_OR_QUOTE = re.compile(r'(\\.)|"', re.S)
_KEY_ENDS = re.compile(r"""(?<=[^\s\\"':,\[{])(?=\s*+["']?\s*+:)""")
_TAG = re.compile(r"ǂ\d+ǂ")


def load_object(text: str) -> Fields:
    """Empty if it is no object.

    `json_repair` keeps only a key's last value. So whatever may be a key is numbered on the way in, and the
    numbers are taken out again, of keys and texts alike.
    """
    numbers = itertools.count()
    tagged = _KEY_ENDS.sub(lambda _: f"ǂ{next(numbers)}ǂ", _TOKEN.sub(_in_plain_marks, text))
    with suppress(ValueError, RecursionError):
        if isinstance(loaded := _untagged(json_repair.loads(tagged)), dict):
            return loaded
    return {}


def plain_name(name: object) -> str:
    """ "Asset 1" and "asset_1" are the same name, as are "BTC/USDT" and "BTCUSDT"."""
    return re.sub(r"[\W_]", "", plain_text(name)).lower()


def plain_text(value: object) -> str:
    """With full-width letters, digits and marks as their plain forms."""
    return re.sub(_DECIMAL_STOP, ".", unicodedata.normalize("NFKC", str(value)))


def _in_plain_marks(token: re.Match[str]) -> str:
    """What is inside a string stays as it is."""
    if token["wide"]:
        return '"' + _ESCAPE_OR_QUOTE.sub(lambda found: found[1] or r"\"", token[0][1:-1]) + '"'
    if token["point"]:
        return "."
    return token[0].translate(_PLAIN_MARKS) if token["mark"] else token[0]


def _untagged(value: object) -> object:
    if isinstance(value, dict):
        fields: Fields = {}
        for key, item in value.items():
            fields.setdefault(plain_name(_untagged(key)), []).append(_untagged(item))
        return fields
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    return _TAG.sub("", value) if isinstance(value, str) else value
