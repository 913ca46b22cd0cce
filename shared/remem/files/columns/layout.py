"""Where a table starts, and which of its columns holds what."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from remem.errors import UserError
from remem.files.columns.forms import (
    CANDLES,
    PRICES,
    SHARED_FIELDS,
    Cells,
    Form,
    chosen_columns,
    match_titles,
    plain_title,
)
from remem.files.columns.given import advice
from remem.files.limits import check_width

HEAD_ROWS = 100
"""The header is looked for in this many rows."""

_LETTER = re.compile(r"[^\W\d_]")
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?")
_STAMP = re.compile(r"\d{5}|\d[-/.]\d+[-/.]\d|\d\W*[a-z]{3}.*\d\d|[a-z]{3}\W+\d+\W+\d\d", re.IGNORECASE)
_NUMBER = re.compile(r"[-+$]?[\d.,' \xa0\u202f]*\d(e[-+]?\d+)?", re.IGNORECASE)
_TITLE_PAIR = re.compile(r"\('([^']*)', '([^']*)'\)")
"""How pandas writes a two-level title where there is room for one."""


class NoTable(UserError):
    """The file holds something else altogether, so a folder can do without it."""


class LacksColumns(UserError):
    """The file has so many of a form's columns that it was probably meant as one."""


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    """The place of each field. Where `symbols` stand side by side, theirs are keyed as `close AAA`."""
    first_row: int
    """The index of the row after the header."""
    width: int
    titles: Mapping[str, str] = field(default_factory=dict)
    """By field, where a header names them."""
    unread: tuple[str, ...] = ()
    """The titles of the other columns."""
    symbols: tuple[str, ...] = ()
    is_assumed: bool = False
    """Nothing names the columns, so they are taken in the usual order."""
    repeated: tuple[str, ...] = ()
    """The titles that were read and that another column has too."""
    chosen: tuple[str, ...] = ()
    """The fields whose columns the user picked from the header."""

    @property
    def time_title(self) -> str:
        """With that of the clock, where date and time of day are apart."""
        return " ".join(self.titles[name] for name in ("time", "clock") if name in self.titles)


def find_layout(name: str, rows: Sequence[Cells], form: Form) -> Layout | None:
    """From a table's first rows."""
    check_width(name, max(map(len, rows), default=0))
    return find_header(rows, form) or find_bare_rows(rows, form)


def find_header(rows: Sequence[Cells], form: Form) -> Layout | None:
    if form.given_order:
        return _as_given(rows, form)
    for index, cells in enumerate(rows):
        if not (form.given_titles or _LETTER.search("".join(filter(None, cells)))):
            continue
        if form.what == CANDLES.what and (layout := _side_by_side(rows, index, form)):
            return layout
        columns = match_titles(cells, form)
        if form.is_met_by(columns) and _has_the_given_titles(columns, cells, form):
            repeated = tuple(
                title for at in columns.values() if (title := cells[at]) and cells.count(title) > 1
            )
            first_row = index if _is_data(cells, columns, form) else index + 1
            titles = {name: cells[at] or "" for name, at in columns.items()}
            unread = tuple(title for at, title in enumerate(cells) if title and at not in columns.values())
            chosen = tuple(chosen_columns(cells, form))
            return Layout(columns, first_row, len(cells), titles, unread, repeated=repeated, chosen=chosen)
    return None


def _has_the_given_titles(columns: dict[str, int], cells: Cells, form: Form) -> bool:
    """A mistyped title must not give way to a guess."""
    return all(
        name in columns
        and (title.isdigit() or (cells[columns[name]] or "").strip().casefold() == title.casefold())
        for name, title in form.given_titles.items()
        if name not in SHARED_FIELDS
    )


def _as_given(rows: Sequence[Cells], form: Form) -> Layout | None:
    """The table starts at the first row with a time where the user says that it is."""
    columns = match_titles(form.given_order, form)
    for index, cells in enumerate(rows):
        if len(cells) > max(columns[name] for name in form.required) and _is_a_time(cells[columns["time"]]):
            width = max(len(cells), len(form.given_order), len(rows[index - 1]) if index else 0)
            first = _first_record(rows, index)
            return Layout(
                columns | _unadjusted(rows[first - 1] if first else (), columns, form), first, width
            )
    return None


def _unadjusted(header: Cells, columns: dict[str, int], form: Form) -> dict[str, int]:
    """The header that the user's names stand in for still shows whether the close alone is adjusted."""
    numbers = {name: str(at + 1) for name, at in columns.items()}
    found = match_titles(header, replace(form, given_titles=numbers))
    return {name: at for name, at in found.items() if name == "unadjusted"}


def _first_record(rows: Sequence[Cells], dated_row: int) -> int:
    """Rows of numbers just above the first with a time are records with a bad time, to be named."""
    first = dated_row
    while first and _is_mostly_numbers(rows[first - 1], len(rows[dated_row])):
        first -= 1
    return first


def _is_mostly_numbers(cells: Cells, width: int) -> bool:
    numbers = [cell.strip() for cell in cells if cell and _NUMBER.fullmatch(cell.strip()[:100])]
    are_column_numbers = any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
    return len(cells) == width and 2 * len(numbers) > width and not are_column_numbers


def _is_a_time(cell: str | None) -> bool:
    return bool(_STAMP.search((cell or "")[:100]))


def _is_data(cells: Cells, columns: dict[str, int], form: Form) -> bool:
    """Columns that were given by number need no header."""
    return form.given_titles.get("time", "").isdigit() and _is_a_time(cells[columns["time"]])


def _side_by_side(rows: Sequence[Cells], index: int, form: Form) -> Layout | None:
    """yfinance's layout: a row of fields and a row of tickers, either way up, or both in each title."""
    pairs = [_TITLE_PAIR.fullmatch(cell or "") for cell in rows[index]]
    below = next((at for at in range(index + 1, len(rows)) if any(rows[at])), None)
    if any(pairs):
        upper: Cells = [pair[1] if pair else cell for pair, cell in zip(pairs, rows[index], strict=True)]
        lower: Cells = [pair[2] if pair else "" for pair in pairs]
        first_row = index + 1
    elif below and (_has_repeats(rows[index]) or _has_repeats(rows[below])):
        upper, lower, first_row = rows[index], rows[below], below + 1
    else:
        return None
    for titles, tickers in ((_unmerged(upper), lower), (lower, _unmerged(upper))):
        groups = _by_ticker(titles, tickers, form)
        labels = [at for at, cell in enumerate(tickers) if plain_title(cell).startswith(("ticker", "symbol"))]
        if len(groups) > (0 if any(pairs) or labels else 1):
            columns = {
                f"{name} {ticker}": at for ticker, group in groups.items() for name, at in group.items()
            }
            time = match_titles(titles, form).get("time", labels[0] if labels else 0)
            return Layout(
                {"time": time} | columns, first_row, max(len(upper), len(lower)), symbols=(*groups,)
            )
    return None


def _has_repeats(cells: Cells) -> bool:
    return len(cells) - len(set(cells)) >= len(PRICES) - 2


def _unmerged(cells: Cells) -> Cells:
    """A spreadsheet keeps a merged title in its first cell alone."""
    filled: list[str | None] = []
    for cell in cells:
        filled.append(cell or (filled[-1] if filled else None))
    return filled


def _by_ticker(titles: Cells, tickers: Cells, form: Form) -> dict[str, dict[str, int]]:
    places: dict[str, list[int]] = defaultdict(list)
    for at, ticker in enumerate(tickers[: len(titles)]):
        if ticker and ticker.strip():
            places[ticker.strip()].append(at)
    groups = {}
    for ticker, own in places.items():
        found = match_titles([titles[at] for at in own], form) if len(own) >= len(PRICES) else {}
        if all(price in found for price in PRICES):
            groups[ticker] = {
                name: own[at] for name, at in found.items() if name in (*form.numbers, "unadjusted")
            }
    return groups


def find_bare_rows(rows: Sequence[Cells], form: Form) -> Layout | None:
    """A table without a header, in Binance's order. Columns under unknown names are never guessed."""
    if not form.by_position or form.given_order or form.given_titles.keys() - SHARED_FIELDS:
        return None
    needed = len(form.required) - 1
    for index, row in enumerate(rows):
        cells = [(cell or "").strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        times = ["time", "clock"] if len(cells) > 1 and _CLOCK.fullmatch(cells[1]) else ["time"]
        values = cells[len(times) :][:needed]
        if len(values) == needed and _is_a_time(cells[0]) and any(map(_NUMBER.fullmatch, values)):
            first = _first_record(rows, index)
            if any(_is_unknown_header(above, len(cells)) for above in rows[:first]):
                return None
            fields = [*times, *form.by_position][: len(cells)]
            return Layout({name: at for at, name in enumerate(fields)}, first, len(row), is_assumed=True)
    return None


def _is_unknown_header(cells: Cells, width: int) -> bool:
    names = [cell.strip() for cell in cells if cell and cell.strip()]
    # A frame without names is saved under 0, 1, 2, or column_1, column_2.
    return len(names) >= width and not all(re.fullmatch(r"(column_?)?\d{1,2}", name) for name in names)


def no_table(name: str, rows: Sequence[Cells], form: Form) -> UserError:
    """Says which columns the likeliest header lacks."""
    rows = [cells for cells in rows if any(cell and cell.strip() for cell in cells)]
    if not rows:
        return NoTable(f"{name} is empty. Export or fetch it again.")
    unaided = replace(form, given_titles={})
    best = max(rows, key=lambda cells: (len(match_titles(cells, unaided).keys() & form.required), len(cells)))
    seen = ", ".join(cell for cell in best if cell)[:120]
    if form.given_order:
        return NoTable(
            f"{name} has no row that fits --columns {','.join(form.given_order)}; it has {seen!r}."
        )
    missing = [wanted for wanted in form.required if wanted not in match_titles(best, form)]
    kind = LacksColumns if len(missing) <= len(form.required) // 2 else NoTable
    if not missing:
        titles = " or ".join(map(repr, form.given_titles.values()))
        return kind(f"{name} has no column {titles}; it has {seen!r}. {form.advice or 'Check --columns.'}")
    return kind(
        f"{name} has no column for {', '.join(missing)}; it has {seen!r}. "
        f"A file of {form.what} needs {', '.join(form.required)}. {form.advice or advice(form, missing)}"
    )
