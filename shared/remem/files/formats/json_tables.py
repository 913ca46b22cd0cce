"""JSON, in the shapes that exchanges, vendors and pandas give it."""

import json
import re
from dataclasses import replace
from itertools import chain
from typing import Any

from remem.files.columns.forms import Cells, Form, plain_title
from remem.files.columns.layout import find_layout, no_table
from remem.files.columns.table import Table, damaged, gather, table_from_rows, table_of
from remem.files.limits import MAX_CELLS, MAX_ROWS, check_count

LOOKS_LIKE_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
_GAP = re.compile(r"\s*")
_ROW_KEY = re.compile(r"\d+|\d{4}-\d\d-\d\d.*")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ROWS_FOR_A_GUESS = 2
_BYTES_A_VALUE = 6
"""Real candles take more, so years of minute bars pass, and a list of empty lists does not."""


def read_json(name: str, content: bytes, form: Form) -> Table:
    most_values = max(MAX_CELLS, len(content) // _BYTES_A_VALUE)
    check_count(name, sum(map(content.count, (b",", b"[", b"{", b"\n{", b"\n["))), most_values, "values")
    try:
        document = _parse(content.decode())
        records = _records(document)
    except (ValueError, RecursionError) as error:
        raise damaged(name, error) from None
    check_count(name, len(records), MAX_ROWS, "rows")
    if all(isinstance(record, dict) for record in records):
        table = _from_objects(name, records, form, most_values)
    else:
        table = table_from_rows(name, map(_cells, records), form)
    return _with_its_facts(table, document)


def _parse(text: str) -> Any:
    """One document, or one on each line. Numbers stay as they are written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    documents, end = [], 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        document, end = decoder.raw_decode(text, gap.end())
        documents.append(document)
    return documents[0] if len(documents) == 1 else documents


def _records(document: Any) -> list[Any]:
    """The rows: the document itself, its columns side by side, or the longest table that it wraps."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split_frame(document)
    if document and all(_ROW_KEY.fullmatch(key) and isinstance(row, dict) for key, row in document.items()):
        return [{"": key} | row for key, row in document.items()]
    parts = {key: part for key, part in document.items() if part and isinstance(part, list | dict)}
    columns = {key: list(part.values()) if isinstance(part, dict) else part for key, part in parts.items()}
    flat = not any(isinstance(column[0], list | dict) for column in columns.values())
    if flat and len({len(column) for column in columns.values()}) == 1 and len(columns) > 1:
        if isinstance(first := next(iter(parts.values())), dict):
            columns = {"": list(first)} | columns
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    # Of two as long, the later: facts about a table come before it.
    return max(map(_records, reversed(parts.values())), key=len, default=[document])


def _split_frame(document: dict[str, Any]) -> list[dict[str, Any]]:
    """pandas' `orient="split"`."""
    titles = [str(tuple(title)) if isinstance(title, list) else str(title) for title in document["columns"]]
    rows = [dict(zip(titles, row, strict=True)) for row in map(_cells, document["data"])]
    if not isinstance(document.get("index"), list):
        return rows
    return [{"": key} | row for key, row in zip(document["index"], rows, strict=True)]


def _from_objects(name: str, records: list[dict[str, Any]], form: Form, most_values: int) -> Table:
    """Only the wanted keys are looked up, since each object may bring keys of its own."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    head = [
        _cells(keys),
        *(_cells([record.get(key) for key in keys]) for record in records[:_ROWS_FOR_A_GUESS]),
    ]
    layout = find_layout(name, head, form)
    if layout is None:
        raise no_table(name, head[:1], form)
    wanted = [keys[at] if at < len(keys) else "" for at in layout.columns.values()]
    check_count(name, len(wanted) * len(records), most_values, "values")
    rows = (_cells([record.get(key) for key in wanted]) for record in records)
    places = {field: at for at, field in enumerate(layout.columns)}
    packed = replace(layout, columns=places, first_row=max(layout.first_row - 1, 0), width=len(wanted))
    return table_of(name, gather(name, rows, packed), layout)


def _cells(record: Any) -> Cells:
    values = record if isinstance(record, list) else [record]
    return [_whole(value) if isinstance(value, str) else None for value in values]


def _whole(text: str) -> str:
    """A text that was cut inside an emoji keeps half of it, which is no character."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _with_its_facts(table: Table, document: Any) -> Table:
    """Vendors state the symbol and the time zone beside the table, or in an object of such facts."""
    if not isinstance(document, dict):
        return table
    holders = [document, *(part for key, part in document.items() if "meta" in key.lower())]
    facts = {
        plain_title(key): _whole(value)
        for holder in holders
        if isinstance(holder, dict)
        for key, value in holder.items()
        if isinstance(value, str)
    }
    coin = facts.get("digitalcurrencycode") or facts.get("fromsymbol") or ""
    quote = facts.get("marketcode") or facts.get("tosymbol") or ""
    symbol = facts.get("symbol") or facts.get("ticker") or coin + quote
    zone = facts.get("timezone") or facts.get("exchangetimezone") or ""
    return replace(table, symbol=symbol or table.symbol, zone=zone)
