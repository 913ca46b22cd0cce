"""A halt, as a result tells of it."""

from collections.abc import Sequence
from typing import TypedDict


class Halt(TypedDict):
    """The key `halted` of a result's JSON."""

    time: str
    reason: str


def halted_folds(name: str, halts: Sequence[Halt | None]) -> str:
    """A sentence to put first, from each fold's `halted`. Empty if none did."""
    if not (dates := [halt["time"][:10] for halt in halts if halt]):
        return ""
    return (
        f"{name} halted in {len(dates)} of {len(halts)} folds, on {', '.join(dates)}. "
        "A fold is measured up to its halt. "
    )
