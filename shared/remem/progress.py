"""How long jobs say how far they have got."""

from collections.abc import Callable

Report = Callable[[str, int, int], None]
"""Takes a label, the steps done and the steps in all."""


def silent(label: str, done: int, total: int) -> None:
    pass
