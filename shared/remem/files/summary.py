"""What `remem data inspect` prints."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from remem.files.candles.reading import Survey
from remem.files.columns.forms import CANDLES
from remem.files.findings import counted
from remem.money import plain, to_decimal
from remem.times import interval_name, iso

_HOLES_IN_JSON, _HOLES_IN_TEXT = 1000, 10


def json_summary(surveys: Sequence[Survey], notes: list[str]) -> str:
    """The first symbol's facts at the top level, and every symbol's under `symbols` if there are several."""
    facts = [_facts(survey) for survey in surveys]
    return _json(facts[0] | {"notes": notes} | ({"symbols": facts} if len(facts) > 1 else {}))


def text_summary(surveys: Sequence[Survey], notes: list[str]) -> str:
    blocks = [*map(_block, surveys), "\n".join(f"Note: {note}" for note in notes)]
    return "\n\n".join(filter(None, blocks))


def _facts(survey: Survey) -> dict[str, Any]:
    candles = survey.candles
    return {
        "symbol": candles.symbol,
        "interval": interval_name(candles.interval),
        "rows": len(candles),
        "first": iso(candles.open_time[0]),
        "last": iso(candles.open_time[-1]),
        "missing": survey.missing,
        "duplicates": survey.duplicates,
        "last_bar": {field: to_decimal(getattr(candles, field)[-1]) for field in CANDLES.numbers},
        "holes": [{"from": iso(start), "bars": bars} for start, bars in survey.holes[:_HOLES_IN_JSON]],
    }


def _block(survey: Survey) -> str:
    facts = _facts(survey)
    holes = [f"  {counted(hole['bars'], 'bar')} from {hole['from']}" for hole in facts["holes"]]
    more = len(survey.holes) - _HOLES_IN_TEXT
    lines = [
        f"{facts['symbol']} {facts['interval']}: {counted(facts['rows'], 'bar')}",
        f"First       {facts['first']}",
        f"Last        {facts['last']}",
        "Last bar    " + ", ".join(f"{field} {plain(value)}" for field, value in facts["last_bar"].items()),
        f"Duplicates  {survey.duplicates:,} dropped",
        f"Missing     {counted(survey.missing, 'bar')} in {counted(len(survey.holes), 'hole')}",
        *holes[:_HOLES_IN_TEXT],
        *[f"  and {more:,} more"] * (more > 0),
    ]
    return "\n".join(lines)


def _json(value: object) -> str:
    """`json.dumps` would write a cheap coin's price as 8.8e-06."""
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    return json.dumps(value)
