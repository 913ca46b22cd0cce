"""Parameters and settings as --set writes them: dotted keys, and values as text."""

from collections.abc import Iterator, Mapping
from typing import Any


def dotted(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no table, under a key such as "broker.fee_bps"."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def describe(choice: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in choice.items())


def value_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
