"""Whole lists as files, streamed a page at a time."""

import asyncio
import csv
import io
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, Protocol, TypeVar

from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from remem.contracts.common import Page
from remem.money import plain, to_decimal
from remem_gateway.views import shown

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_PAGE = 250
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Fetch(Protocol[T]):
    async def __call__(self, limit: int, cursor: int | None, /) -> Page[T]: ...


class CsvFile(StreamingResponse):
    media_type = "text/csv"


class JsonLinesFile(StreamingResponse):
    media_type = "application/x-ndjson"


async def csv_file(name: str, kind: type[M], fetch: Fetch[M]) -> CsvFile:
    def rows(items: list[M]) -> str:
        return _csv(map(_cell, shown(item).model_dump().values()) for item in items)

    chunks = _chunks(await fetch(_PAGE, None), fetch, rows, heading=_csv([kind.model_fields]))
    return CsvFile(chunks, headers=attachment(name))


async def json_lines_file(name: str, fetch: Fetch[str]) -> JsonLinesFile:
    chunks = _chunks(await fetch(_PAGE, None), fetch, lambda lines: "".join(f"{line}\n" for line in lines))
    return JsonLinesFile(chunks, headers=attachment(name))


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


async def _chunks(
    page: Page[T], fetch: Fetch[T], write: Callable[[list[T]], str], heading: str = ""
) -> AsyncIterator[str]:
    """The first page is fetched before the answer starts, so that a peer that is down gives a 503."""
    yield heading + write(page.items)
    while page.next_cursor is not None:
        await asyncio.sleep(0)
        page = await fetch(_PAGE, page.next_cursor)
        yield write(page.items)


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """Numbers stay numbers, in plain digits. Text that a spreadsheet would run gets an apostrophe."""
    match value:
        case float():
            return plain(to_decimal(value))
        case Decimal():
            return plain(value)
        case str():
            return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
        case Sequence():
            return _cell(" ".join(map(str, value)))
    return value
