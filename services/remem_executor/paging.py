"""What the executor's list queries share."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

from remem.contracts.common import Page


class _Numbered(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=_Numbered)


def conditions(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A WHERE clause and its values, from the tests whose value is not None."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())


def page_of(items: list[T], limit: int) -> Page[T]:
    """`items` holds one more than `limit` if another page follows."""
    return Page(items=items[:limit], next_cursor=items[limit - 1].id if len(items) > limit else None)
