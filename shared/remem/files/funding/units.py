"""Whether a file's rates are fractions or percent. A wrong guess would be wrong a hundred times over."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from remem.errors import UserError
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.files.values.cells import refuse
from remem.market.candles import Floats

_HIGHEST_RATE = 0.05
"""Above every cap that Binance has set."""
_HIGH_RATE = 0.002
"""Most settlements are far below this, except in a squeeze."""
_BASE_RATES = np.array([0.0001, 0.00005, 0.0000125])
"""For 8, 4 and 1 hours. Nearly half of all settlements are at exactly one of these."""
_PERCENT_SIGN = r"\s*[%\uff05]\s*"
_TITLE_UNITS = {"%|percent|pct": 100, "(?<![a-z])bps?(?![a-z])|basis.?point": 10_000, "fraction|decimal": 1}
_YEARLY = re.compile(r"(?i)annual|yearly|(?<![a-z])ap[ry](?![a-z])")
_SAY_WHICH = "Say which by the column's title: `rate (%)`, or `rate (fraction)` if 0.0001 is 0.01%."


def without_percent_signs(table: Table) -> Table:
    """`signed` tells which rates had one."""
    rate = pl.col("rate")
    if table.frame["rate"].dtype != pl.String:
        return replace(table, frame=table.frame.with_columns(signed=False))
    bare = rate.str.replace(_PERCENT_SIGN, "")
    return replace(table, frame=table.frame.with_columns(bare, signed=rate.str.contains(_PERCENT_SIGN)))


def as_fractions(table: Table, findings: Findings) -> Table:
    """The rates are numbers by now."""
    if table.frame["signed"].any():
        unsigned = ~pl.col("signed") & (pl.col("rate") != 0)
        table = refuse(table, unsigned, findings, "the rate {rate:g} lacks the % sign that others have")
    if (divisor := _divisor(table, findings)) != 1:
        rates = (table.frame["rate"].to_numpy() / divisor).round(14)
        table = replace(table, frame=table.frame.with_columns(rate=rates))
    too_high = pl.col("rate").abs() > _HIGHEST_RATE
    return refuse(table, too_high, findings, "a rate of {rate:.2%} is beyond any that is charged")


def _divisor(table: Table, findings: Findings) -> int:
    title, rates = table.layout.titles.get("rate", ""), table.frame["rate"].to_numpy()
    if _YEARLY.search(title):
        raise UserError(f"{table.name}: {title[:40]!r} is a yearly rate. Give the rate of each settlement.")
    if table.frame["signed"].any() or not len(rates := rates[rates != 0]):
        return 100
    stated = next((unit for words, unit in _TITLE_UNITS.items() if re.search(words, title, re.I)), None)
    like_fractions = _at_a_base_rate(rates) >= 0.1 * len(rates)
    if stated and stated > 1 and like_fractions and np.abs(rates).max() <= _HIGH_RATE:
        raise UserError(
            f"{table.name}: the title {title[:40]!r} says that the rates are not fractions, but they look "
            f"like fractions, as a spreadsheet stores percent. {_SAY_WHICH} Or write each with its % sign."
        )
    if stated:
        return stated
    if _can_only_be_percent(rates):
        if not like_fractions and np.median(np.abs(rates)) <= 100 * _HIGH_RATE:
            findings.notes.append(f"{table.name}: its rates can only be percent, and were read as such.")
            return 100
    elif like_fractions or _has_eight_places(rates) or _upper_quartile(rates) <= _HIGH_RATE:
        return 1
    at = int(np.abs(np.abs(table.frame["rate"].to_numpy()) - _upper_quartile(rates)).argmin())
    rate = table.frame["rate"][at]
    raise UserError(
        f"{table.where(at)}: the rate {rate:g} could be {rate:g}% or, as a fraction, {100 * rate:g}%, and "
        f"the other rows do not settle it. {_SAY_WHICH}"
    )


def _at_a_base_rate(rates: Floats) -> int:
    return int(np.isclose(rates[:, None], _BASE_RATES, rtol=1e-6, atol=0).sum())


def _can_only_be_percent(rates: Floats) -> bool:
    impossible = int(np.count_nonzero(np.abs(rates) > _HIGHEST_RATE))
    return _at_a_base_rate(rates / 100) >= max(3, 0.2 * len(rates)) or impossible >= max(2, 0.1 * len(rates))


def _has_eight_places(rates: Floats) -> bool:
    """As Binance's fractions have. Its percent have six."""
    six, eight = (np.allclose(rates, rates.round(places), rtol=0, atol=1e-12) for places in (6, 8))
    return eight and not six


def _upper_quartile(rates: Floats) -> float:
    return float(np.quantile(np.abs(rates), 0.75, method="lower"))
