"""What the stores' list queries share."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import TypeVar

from remem.contracts.common import Page

T = TypeVar("T")


def conditions(tests: Mapping[str, object]) -> tuple[str, list[object]]:
    """A WHERE clause and its values, from the tests whose value is not None."""
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())


def page_of(items: list[T], limit: int, id_of: Callable[[T], int] = attrgetter("id")) -> Page[T]:
    """`items` holds one more than `limit` if another page follows."""
    return Page(items=items[:limit], next_cursor=id_of(items[limit - 1]) if len(items) > limit else None)
