"""Fills, payments, round trips and skill as tables. A frame holds numbers, and a file exact decimals."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import polars as pl

from remem.contracts.executor import RoundTrip
from remem.market.candles import Floats
from remem.money import plain
from remem.portfolio.state import Execution, Transfer
from remem.scoring.curves import Curve
from remem.times import HOUR

Columns = Mapping[str, pl.DataType]

TIME = pl.Datetime("ms", "UTC")
_TEXT, _NUMBER = pl.String(), pl.Float64()
_AMOUNTS = ("quantity", "price", "fee", "cost", "realised")
_OF_A_PAYMENT = ("amount", "quantity", "mark", "rate")

FILL_COLUMNS: Columns = {
    "time": TIME,
    "symbol": _TEXT,
    "side": _TEXT,
    **dict.fromkeys(_AMOUNTS, _NUMBER),
    "fee_asset": _TEXT,
}
PAYMENT_COLUMNS: Columns = {
    "time": TIME,
    "kind": _TEXT,
    "symbol": _TEXT,
    **dict.fromkeys(_OF_A_PAYMENT, _NUMBER),
}
_TRIP_COLUMNS: Columns = {
    "symbol": _TEXT,
    "side": _TEXT,
    "opened": TIME,
    "closed": TIME,
    **dict.fromkeys(("entry_price", "exit_price", "net_return"), _NUMBER),
    "exit_reason": _TEXT,
    **dict.fromkeys(("duration_hours", "best_return", "worst_return", "quantity", "profit"), _NUMBER),
    "fills": pl.Int64(),
}
_SKILL_COLUMNS: Columns = {
    "name": _TEXT,
    "kind": _TEXT,
    **dict.fromkeys(("rounds", "missed"), pl.Int64()),
    **dict.fromkeys(("score", "low", "high", "break_even_fee_bps"), _NUMBER),
    **dict.fromkeys(("verdict", "against_reversal"), _TEXT),
    **dict.fromkeys(("lead_over_reversal", "lead_low", "lead_high"), _NUMBER),
}


def exact_fills(executions: Sequence[Execution]) -> pl.DataFrame:
    """With the amounts as text, which loses no digit."""
    amounts = attrgetter(*_AMOUNTS)
    rows = [
        (each.time, each.symbol, each.side, *map(plain, amounts(each)), each.fee_asset) for each in executions
    ]
    schema = {**FILL_COLUMNS, "time": pl.Int64(), **dict.fromkeys(_AMOUNTS, _TEXT)}
    return pl.DataFrame(rows, schema, orient="row").cast({"time": TIME})


def exact_payments(transfers: Sequence[Transfer]) -> pl.DataFrame:
    amounts = attrgetter(*_OF_A_PAYMENT)
    rows = [(each.time, each.kind, each.symbol or None, *map(plain, amounts(each))) for each in transfers]
    schema = {**PAYMENT_COLUMNS, "time": pl.Int64(), **dict.fromkeys(_OF_A_PAYMENT, _TEXT)}
    return pl.DataFrame(rows, schema, orient="row").cast({"time": TIME}).sort("time", maintain_order=True)


def margin_columns(curve: Curve) -> dict[str, Floats]:
    """What a frame of equity adds on perpetuals."""
    return {"gross_exposure": curve.margin.gross_exposure} if curve.margin else {}


def trip_columns(is_margin: bool) -> Columns:
    return {**_TRIP_COLUMNS, "funding": _NUMBER} if is_margin else _TRIP_COLUMNS


def round_trips(trips: Sequence[RoundTrip], is_margin: bool) -> pl.DataFrame:
    fields, schema = [*map(vars, trips)], dict(trip_columns(is_margin))
    columns = {name: [each[name] for each in fields] for name in RoundTrip.model_fields}
    columns["duration_hours"] = [round((each["closed"] - each["opened"]) / HOUR, 6) for each in fields]
    return pl.DataFrame({name: columns[name] for name in schema}, schema)


def skill_frame(skill: Mapping[str, Mapping[str, Any]]) -> pl.DataFrame:
    """From a summary's `skill`, with a column for each end of an interval."""
    ends = ("low", "high", "lead_low", "lead_high")
    rows = [
        {"name": name, **each, **dict(zip(ends, each["interval"] + each["lead_interval"], strict=True))}
        for name, each in skill.items()
    ]
    return pl.DataFrame(rows, dict(_SKILL_COLUMNS))


def as_csv(table: pl.DataFrame) -> bytes:
    return table.write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ", float_scientific=False).encode()


def from_csv(content: bytes, columns: Columns) -> pl.DataFrame:
    return pl.read_csv(content, schema=dict(columns))


def as_time(text: pl.Expr) -> pl.Expr:
    """From ISO 8601, as a summary writes it."""
    return text.cast(pl.String).str.to_datetime("%Y-%m-%dT%H:%M:%SZ", time_unit="ms", time_zone="UTC")
