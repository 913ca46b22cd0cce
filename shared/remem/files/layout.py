"""Which column holds what: the names that people give columns, and how a header is found."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from remem.errors import UserError

Cells = Sequence[str | None]
HEAD_ROWS = 100
"""The header is looked for in this many rows."""
PRICES = ("open", "high", "low", "close")


class NoTable(UserError):
    """The file holds something else altogether, so a folder can do without it."""


@dataclass(frozen=True)
class Form:
    """One kind of file."""

    what: str
    spellings: Mapping[str, str]
    """For each field, patterns for its column's name, best first, split by spaces."""
    required: tuple[str, ...]
    numbers: tuple[str, ...] = ()
    by_position: tuple[str, ...] = ()
    """The fields that follow the time in a file without a header. Empty: a header is needed."""


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    first_row: int
    """The index of the row after the header."""
    width: int
    time_title: str = ""


_TIME = (
    "open(ing)?time(stamp)?(ms|utc)? timeopen (period)?start(time)? unix(time)?(stamp)?(ms)? epoch(ms)? "
    "(utc)?datetime(utc)? (trade|trading)?date(utc)? timestamp(ms|utc)? (gmt|utc|local)?time(utc|ms)? "
    "datum|fecha|data day ts t"
)
_SYMBOL = "symbol ticker pair instrument market asset coin"

CANDLES = Form(
    "candles",
    {
        "time": f"{_TIME} close?time(stamp)?|timeclose",
        "open": "open(ing)?(price)?|priceopen o first open(usdt?|eur|bid)",
        "high": "high(est)?(price)?|pricehigh h max high(usdt?|eur|bid)",
        "low": "low(est)?(price)?|pricelow l min low(usdt?|eur|bid)",
        "close": "clos(e|ing)(price|last)?|priceclose c last(price)? close(usdt?|eur|bid) price",
        "volume": "volume base(asset)?vol(ume)?|volume(base|from) tickvol(ume)? vol v "
        "vol(ume)?(?!ma|usd|eur|to|quote|atility|weighted)[a-z]+ volume(usd[tc]?|eur)",
        "symbol": f"{_SYMBOL} fund code",
    },
    required=("time", *PRICES),
    numbers=(*PRICES, "volume"),
    by_position=(*PRICES, "volume"),
)
HEADLINES = Form(
    "headlines",
    {
        "time": f"knownat|firstseen published(at|on|date)?|pubdate|createdat {_TIME}",
        "title": "title headline text news",
        "source": "source(name)? publisher site",
        "url": "url link",
    },
    required=("time", "title"),
)
SENTIMENT = Form(
    "index values",
    {"time": _TIME, "value": "fng(value|index)? fear(and)?greed(index|value)? value score sentiment index"},
    required=("time", "value"),
    numbers=("value",),
    by_position=("value",),
)
TRADES = Form(
    "trades",
    {
        "time": f"{_TIME} executedat|createdat (filled|trade|transaction|order)time(utc)?",
        "symbol": f"{_SYMBOL} product(id)? (spot|trading|currency)pairs?",
        "side": "side direction action buysell (trade|transaction)?type",
        # A holdings file has both the change and the number of shares held.
        "size": "size deltashares|shareschange quantity|qty quantitytransacted "
        "(filled|executed|exec)(quantity|qty|amount) shares units executed filled amount volume|vol",
    },
    required=("time", "symbol", "size"),
    numbers=("size",),
)

_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?")
_STAMP = re.compile(r"\d{5}|\d[-/.]\d+[-/.]\d|\d\W*[a-z]{3}.*\d\d|[a-z]{3}\W+\d+\W+\d\d", re.IGNORECASE)
_NUMBER = re.compile(r"[-+$]?[\d.,' \xa0\u202f]*\d(e[-+]?\d+)?", re.IGNORECASE)


def find_header(rows: Sequence[Cells], form: Form) -> Layout | None:
    for index, cells in enumerate(rows):
        columns = _match(cells, form)
        if all(field in columns for field in form.required):
            return Layout(columns, index + 1, len(cells), cells[columns["time"]] or "")
    return None


def find_bare_rows(rows: Sequence[Cells], form: Form) -> Layout | None:
    """A table without a header, in Binance's order. Columns under unknown names are never guessed."""
    needed = len(form.required) - 1
    for index, row in enumerate(rows if form.by_position else []):
        cells = [(cell or "").strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        times = ["time", "clock"] if len(cells) > 1 and _CLOCK.fullmatch(cells[1]) else ["time"]
        values = cells[len(times) :][:needed]
        if len(values) == needed and _STAMP.search(cells[0]) and any(map(_NUMBER.fullmatch, values)):
            if any(_is_unknown_header(above, len(cells)) for above in rows[:index]):
                return None
            fields = [*times, *form.by_position][: len(cells)]
            return Layout({field: at for at, field in enumerate(fields)}, index, len(row))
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
    best = max(rows, key=lambda cells: len(_match(cells, form).keys() & set(form.required)))
    missing = [field for field in form.required if field not in _match(best, form)]
    seen = ", ".join(cell for cell in best if cell)[:120]
    kind = UserError if len(missing) <= len(form.required) // 2 else NoTable
    return kind(
        f"{name} has no column for {', '.join(missing)}; it has {seen!r}. "
        f"A file of {form.what} needs a header that names {', '.join(form.required)}."
    )


def _match(cells: Cells, form: Form) -> dict[str, int]:
    names = [_plain(cell or "") for cell in cells]
    columns: dict[str, int] = {}
    for field, patterns in form.spellings.items():
        found = (
            at for pattern in patterns.split() for at, name in enumerate(names) if re.fullmatch(pattern, name)
        )
        if (at := next(found, None)) is not None:
            columns[field] = at
    if "time" in columns and "date" in names[columns["time"]]:
        for at, name in enumerate(names):
            if name in ("time", "timeutc", "hour"):
                columns["clock"] = at
    # pandas saves its index without a name, and yfinance under the word Price.
    if names and names[0] in ("", "index", "price", "unnamed0") and 0 not in columns.values():
        columns.setdefault("time", 0)
    return columns


def _plain(title: str) -> str:
    """`<OPEN>`, ` Open (USD)` and `1. open` are all `open`."""
    title = unicodedata.normalize("NFKC", title[:100]).lower()
    return re.sub(r"^\s*\d\w?\. |\(.*?\)|\[.*?\]|(?<=\w)\W*(utc|gmt)[-+].*|[\W_]", "", title)
