"""Tells an ordinary Parquet file, whose decoding needs no child process, from what its headers claim.

The headers are Thrift structs in the compact protocol. The field numbers are those of `parquet.thrift`.
"""

import io
from typing import Any

Struct = dict[int, Any]

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_PLAIN_ENCODINGS = (0, 2, 3, 8)
"""PLAIN, PLAIN_DICTIONARY, RLE and RLE_DICTIONARY. The others state further sizes inside their pages."""
_REPEATED = 2
_WIDEST_VALUE = 16
_LONGEST_FOOTER = 1_000_000
_MOST_PAGES = 100_000


def is_ordinary(content: bytes, budget_bytes: int) -> bool:
    """Whether it is a flat table whose counts agree, and which decodes to no more than the budget."""
    try:
        return _decoded_bytes(content) <= budget_bytes
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return False


def _decoded_bytes(content: bytes) -> int:
    length = int.from_bytes(content[-8:-4], "little")
    _require(content[:4] == content[-4:] == b"PAR1" and length <= min(len(content) - 12, _LONGEST_FOOTER))
    footer = _struct(io.BytesIO(content[-8 - length : -8]))
    (root, *columns), rows, groups = footer[2], footer[3], footer[4]
    _require(root[5] == len(columns) and rows == sum(group[3] for group in groups))
    for column in columns:
        type_length, repetition, children = column.get(2, 0), column[3], column.get(5, 0)
        _require(0 <= type_length <= _WIDEST_VALUE and repetition != _REPEATED and not children)
    file, pages = io.BytesIO(content), list[int]()
    for group in groups:
        chunks, group_rows = group[1], group[3]
        _require(len(chunks) == len(columns))
        for chunk in chunks:
            pages += _page_sizes(file, chunk[3], group_rows)
            _require(len(pages) <= _MOST_PAGES)
    return int(sum(pages) + rows * len(columns) * _WIDEST_VALUE)


def _page_sizes(file: io.BytesIO, chunk: Struct, rows: int) -> list[int]:
    """Unpacked, of the pages of one column in one group of rows."""
    stated_values, packed_bytes = chunk[5], chunk[7]
    start = chunk[11 if 11 in chunk else 9]  # a dictionary comes first
    file.seek(start)
    sizes: list[int] = []
    values = 0
    while file.tell() < start + packed_bytes:
        header = _struct(file)
        kind, unpacked, packed = header[1], header[2], header[3]
        page = header[{_DATA_PAGE: 5, _DICTIONARY_PAGE: 7, _DATA_PAGE_V2: 8}[kind]]
        count, encoding = page[1], page[4 if kind == _DATA_PAGE_V2 else 2]
        _require(
            min(unpacked, packed, count) >= 0 and encoding in _PLAIN_ENCODINGS and len(sizes) < _MOST_PAGES
        )
        if kind == _DICTIONARY_PAGE:
            unpacked += count * _WIDEST_VALUE
        else:
            values += count
        sizes.append(unpacked)
        file.seek(packed, io.SEEK_CUR)
    _require(
        file.tell() == start + packed_bytes <= file.seek(0, io.SEEK_END) and values == stated_values == rows
    )
    return sizes


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("not an ordinary Parquet file")


def _struct(file: io.BytesIO) -> Struct:
    fields, number = {}, 0
    while header := file.read(1)[0]:
        step, kind = divmod(header, 16)
        _require(step)
        number += step
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(file, kind)
    return fields


def _value(file: io.BytesIO, kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(file)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _LIST:
        count, item_kind = divmod(file.read(1)[0], 16)
        return [_value(file, item_kind) for _ in range(_varint(file) if count == 15 else count)]
    if kind == _STRUCT:
        return _struct(file)
    size = _varint(file) if kind == _BINARY else {_BYTE: 1, _DOUBLE: 8}[kind]
    _require(len(raw := file.read(size)) == size)
    return raw


def _varint(file: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("a number does not end")
