"""The kinds of file, and the names that people give their columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

Cells = Sequence[str | None]
PRICES = ("open", "high", "low", "close")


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
    any_title: str = ""
    """A field that takes the first column left over, if no title is spelt as its own."""
    advice: str = ""
    """How to choose its columns, where `--columns` does not."""
    given_order: Sequence[str] = ()
    """The user's names for the columns, which stand in for any header."""
    given_titles: Mapping[str, str] = field(default_factory=dict)
    """The title or number of the column that the user chose for a field."""

    def is_met_by(self, columns: Mapping[str, int]) -> bool:
        return all(name in columns for name in self.required)


_INDEX_TITLES = ("", "index", "price", "attributes", "unnamed0")
"""pandas saves its index without a name, and yfinance under the word Price."""
_NO_TITLE = re.compile(r"\d[-/.:]\d+[-/.:]\d|\d,? \d{4}|^[\W\d]{3,}$")
"""A date or a number, as beside "Date" in the lines above a header."""
_DECORATION = re.compile(r"^\s*\d\w?\. |\(.*?\)|\[.*?\]|(?<=\w)\W*(utc|gmt)[-+].*|[\W_]")
_MOMENT = (
    "open(ing)?time(stamp)?(ms|utc)? timeopen (period)?start(time)? unix(time)?(stamp)?(ms)? epoch(ms)? "
    "(utc)?datetime(utc)? (trade|trading)?date(utc)? timestamp(ms|utc)?"
)
_MAYBE_A_CLOCK = "(gmt|utc|local)?time(utc|ms)? datum|fecha|data day ts t"
"""Any title of a date goes before these."""
_TIME = f"{_MOMENT} {_MAYBE_A_CLOCK}"
_SYMBOL = "symbol ticker pair instrument market asset coin"
_CODE = "(ts|stock|sec|security|wind|ticker)(code|symbol) secid|orderbookid|instid|股票代码|证券代码|代码"
_PUBLISHED = "(publish(ed)?|publication|pub|post(ed)?|creat(ed|ion)|released?|article|news|seen)"
_PUBLISHED_ALONE = "(publish(ed)?|posted|created|released|seen)"
"""News, Article or Post with no word for a time is the text."""
_QUOTE_CURRENCY = "(quote|counter)currency"
_ZONE = "time?zone(name|id)?|tz(name|info)?|(utc|tz|timezone)offset zone"
_UNIT = "(in)?(percent(age)?|pct|bps?|fraction|decimal)?"
ADJUSTED = re.compile(r"(?i)(?<!un)(adj|ajust|aggiust|bereinigt)|(?<!不)复权|調整")
"""In the title of a price that allows for dividends and splits."""
SHARED_FIELDS = ("time", "symbol", "zone")
"""What `--columns` says of these may be meant for another file."""

CANDLES = Form(
    "candles",
    {
        "time": f"{_TIME} tradetime close?time(stamp)?|timeclose",
        "open": "open(ing)?(price)?|priceopen o first open(usdt?|eur|bid)",
        "high": "high(est)?(price)?|pricehigh h max high(usdt?|eur|bid)",
        "low": "low(est)?(price)?|pricelow l min low(usdt?|eur|bid)",
        "close": "clos(e|ing)(price|last)?|priceclose c last(price)? close(usdt?|eur|bid) price",
        "volume": "volume base(asset)?vol(ume)?|volume(base|from) tickvol(ume)? vol v "
        "vol(ume)?(?!ma|usd|eur|to|quote|atility|weighted)[a-z]+ volume(usd[tc]?|eur)",
        "symbol": f"{_SYMBOL} fund code {_CODE}",
        "zone": _ZONE,
    },
    required=("time", *PRICES),
    numbers=(*PRICES, "volume"),
    by_position=(*PRICES, "volume"),
)
FUNDING = Form(
    "funding rates",
    {
        "time": f"(funding(rate)?|calc|settle(ment)?)(time(stamp)?|date(time)?)(ms|utc)? {_TIME}",
        "rate": f"(reali[sz]ed|settled)(funding)?rate (last)?fundingrates?{_UNIT} (funding|rate){_UNIT}",
        "mark": "mark(price)?",
        "symbol": f"{_SYMBOL} contracts? {_CODE}",
        "zone": _ZONE,
    },
    required=("time", "rate"),
    numbers=("rate", "mark"),
    by_position=("rate", "mark"),
)
HEADLINES = Form(
    "headlines",
    {
        "time": f"knownat|firstseen published(at|on|date)?|pubdate|createdat {_MOMENT} ts|timems "
        f"{_PUBLISHED}(at|on|date(time)?|timestamp)(utc|gmt)?|date(time)?(of)?{_PUBLISHED} {_MAYBE_A_CLOCK} "
        f"((provider)?{_PUBLISHED}time|{_PUBLISHED_ALONE})(utc|gmt)?|time{_PUBLISHED}",
        "title": "title headline text news (article|news|story)(title|headline)|headlines? note|content|body",
        "source": "source(name)? publisher site",
        "url": "url link",
        "zone": _ZONE,
    },
    required=("time", "title"),
)
SENTIMENT = Form(
    "index values",
    {
        "time": _TIME,
        "value": "fng(value|index)? fear(and)?greed(index|value)? value score sentiment index",
        "zone": _ZONE,
    },
    required=("time", "value"),
    numbers=("value",),
    by_position=("value",),
)
SERIES = Form(
    "series values",
    {
        "time": f"knownat (available|published|released?|publication)(at|on|date|time) published {_TIME} "
        "close?time(stamp)?|timeclose [a-z]*(date|time|timestamp)(utc|ms)? createdat week|month|period",
        "value": "value",
        "symbol": "symbol ticker pair",
        "zone": _ZONE,
    },
    required=("time", "value"),
    numbers=("value",),
    by_position=("value", "next"),
    any_title="value",
    advice="Give the titles or numbers of its columns as the series' `time_column` and `column`.",
)
TRADES = Form(
    "trades",
    {
        "time": f"{_MOMENT} ts|timems|executedat "
        f"(transaction|execution|activity|fill|run)date(time)?(utc)? {_MAYBE_A_CLOCK} "
        "createdat (filled|fill|trade|transaction|execution|exec|order)time(utc)? orderdate",
        "symbol": f"{_SYMBOL} product(id)? (spot|trading|currency)pairs? {_CODE} "
        "(base|crypto)(asset|coin|currency)?|token|security|stock|code "
        "(security|stock|asset|coin|instrument)?name",
        "side": "side direction action buysell (trade|transaction)?type",
        # A holdings file has both the change and the number of shares held.
        "size": "size deltashares|shareschange quantity|qty "
        "(quantity|qty|shares|units)(transacted|traded)|traded(quantity|qty|shares|units) "
        "(filled|executed|exec)(quantity|qty|amount) shares units "
        "(no|nr|num|number|qty|quantity)?(of)?(shares|units|coins)|(share|unit)(count|quantity|qty) "
        "executed filled amount volume|vol",
        "zone": _ZONE,
    },
    required=("time", "symbol", "size"),
    numbers=("size",),
)


def match_titles(cells: Cells, form: Form) -> dict[str, int]:
    """The place of each field that these titles name."""
    first_places = {cell: at for at, cell in reversed(list(enumerate(cells)))}
    columns = chosen_columns(cells, form)
    free = sorted((at, plain_title(cell)) for cell, at in first_places.items() if at not in columns.values())
    for wanted, patterns in form.spellings.items():
        if wanted not in columns and (at := _first_match(patterns, free)) is not None:
            columns[wanted] = at
    # Bitvavo's Currency is the coin, as a second one for the price shows. Elsewhere it is the price's.
    is_a_pair = form.what == TRADES.what and _first_match(_QUOTE_CURRENCY, free) is not None
    if is_a_pair and (at := _first_match("currency", free)) is not None:
        columns.setdefault("symbol", at)
    if "time" in columns and ("date" in plain_title(cells[columns["time"]]) or "time" in form.given_titles):
        # As Trade Time goes with Trade Date.
        own_clock = plain_title(cells[columns["time"]]).replace("date", "time")
        for at, name in free:
            if name in ("time", "timeutc", "hour", "clock", own_clock) and at != columns["time"]:
                columns.setdefault("clock", at)
    if cells and plain_title(cells[0]) in _INDEX_TITLES and 0 not in columns.values():
        columns.setdefault("time", 0)
    if form.any_title:
        left = (at for at, _ in free if at not in columns.values() and _may_title_values(cells[at], at))
        if (at := next(left, None)) is not None:
            columns.setdefault(form.any_title, at)
    if [price for price in PRICES if price in columns and ADJUSTED.search(cells[columns[price]] or "")] == [
        "close"
    ]:
        others = [(at, name) for at, name in free if at not in columns.values()]
        if (at := _first_match(form.spellings["close"], others)) is not None:
            columns["unadjusted"] = at
    return columns


def is_an_index(title: str) -> bool:
    """Whether a first column of that title holds the row numbers of a data frame."""
    return plain_title(title) in ("", "index", "unnamed0")


def _may_title_values(title: str | None, at: int) -> bool:
    return bool(
        title and title.strip() and not _NO_TITLE.search(title[:100]) and (at or not is_an_index(title))
    )


def _first_match(patterns: str, titles: list[tuple[int, str]]) -> int | None:
    return next(
        (at for spelling in _compiled(patterns) for at, name in titles if spelling.fullmatch(name)), None
    )


@cache
def _compiled(patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns.split()]


def chosen_columns(cells: Cells, form: Form) -> dict[str, int]:
    titles = [(cell or "").strip().casefold() for cell in cells] if form.given_titles else []
    columns = {}
    for wanted, title in form.given_titles.items():
        if title.casefold() in titles:
            columns[wanted] = titles.index(title.casefold())
        elif re.fullmatch(r"[1-9][0-9]{0,4}", title) and int(title) <= len(titles):
            columns[wanted] = int(title) - 1
    return columns


def plain_title(title: str | None) -> str:
    """`<OPEN>`, ` Open (USD)` and `1. open` are all `open`."""
    title = unicodedata.normalize("NFKC", (title or "")[:100]).lower()
    return _DECORATION.sub("", title)
