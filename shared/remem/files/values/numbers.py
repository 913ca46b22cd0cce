"""Numbers as people write them. Each becomes the float nearest to its digits."""

from collections.abc import Sequence

import polars as pl

from remem.errors import UserError
from remem.files.columns.table import Table

_SCALES = {"k": "e3", "m": "e6", "b": "e9"}
_OTHER_MARK = {".": ",", ",": "."}


def parse_numbers(table: Table, fields: Sequence[str], decimal: str | None) -> pl.DataFrame:
    """Null where a cell is not a number. One decimal mark holds for the whole table."""
    frame = pl.DataFrame([table.frame[field] for field in fields])
    if set(frame.dtypes) == {pl.Float64}:
        return frame
    text = frame.select(_tidy(pl.col(pl.String)))
    if text.width:
        mark = decimal or _infer_mark(table, text)
        frame = frame.with_columns(text.select(_digits(pl.all(), mark)))
    # Through text, so that a 32-bit 0.1 is read as 0.1 and not as 0.10000000149.
    frame = frame.with_columns((pl.selectors.all() - pl.selectors.by_dtype(pl.Float64)).cast(pl.String))
    return frame.cast(pl.Float64, strict=False)


def _tidy(text: pl.Expr) -> pl.Expr:
    text = text.str.normalize("NFKC").str.to_lowercase().str.replace("\u2212", "-", literal=True)
    text = text.str.replace_all(r"[\s'\u2019\p{Sc}]|usd[tc]?$|eur$", "").str.replace(r"^\((.*)\)$", "-$1")
    return text.str.replace(r"^([\d.,]+)-$", "-$1").str.replace_many(_SCALES)


def _fits(text: pl.Expr, mark: str) -> pl.Expr:
    group = f"[{_OTHER_MARK[mark]}]"
    whole = rf"([0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return text.str.contains(rf"^[-+]?{whole}([{mark}][0-9]*)?(e[-+]?[0-9]+)?$")


def _digits(text: pl.Expr, mark: str) -> pl.Expr:
    plain = text.str.replace_all(_OTHER_MARK[mark], "", literal=True).str.replace(mark, ".", literal=True)
    return pl.when(_fits(text, mark)).then(plain)


def _infer_mark(table: Table, text: pl.DataFrame) -> str:
    cell = pl.col("cell")
    cells = pl.concat(column.alias("cell") for column in text).to_frame()
    if not cells.select(cell.str.contains(",", literal=True).any()).item() and table.separator != ";":
        return "."
    cells = cells.with_columns(point=_fits(cell, "."), comma=_fits(cell, ","))
    lead = int(cells["point"].sum()) - int(cells["comma"].sum())
    unsure = cells.select(pl.arg_where(pl.col("point") & cell.str.contains("[.,]"))).to_series()
    if lead or unsure.is_empty():
        return "," if lead < 0 else "."
    column, index = divmod(unsure[0], text.height)
    raise UserError(
        f"{table.where(index)}: the mark in {table.frame[text.columns[column]][index]!r} could set off "
        "decimals or thousands. Name the decimal mark with --decimal . or --decimal ,"
    )
