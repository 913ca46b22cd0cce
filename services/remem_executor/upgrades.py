"""The executor's migrations that rewrite stored JSON. They work on plain values, and never change."""

import json
import sqlite3
from typing import Any

from remem.runtime.database import rewrite_json

_FIRST_OVERRIDES = ("stop_loss", "halt_exit", "flatten", "symbol_removed", "over_limit")


def group_messages_by_portfolio(connection: sqlite3.Connection) -> None:
    """A message held the activity of `main` at its top, and from format 2 that of the rest in `others`."""
    share = _share(connection)

    def grouped(message: Any) -> Any:
        main = {part: message.get(part, []) for part in ("decisions", "fills", "events")}
        if "others" in message:
            main["positions"] = message["positions"]
        else:  # format 1 named no portfolio and gave no weights
            for each in main["decisions"]:
                each.update(weight=each["exposure"] * share, target_weight=each["target"] * share)
            for each in main["decisions"] + main["events"]:
                each["portfolio"] = "main"
        return {"activities": ({"main": main} if any(main.values()) else {}) | message.get("others", {})}

    rewrite_json(connection, "outbox", "body", grouped)


def hand_targets_to_strategies(connection: sqlite3.Connection) -> None:
    """The books held each symbol's signal, level and last target, and did not say when a halt began."""
    share = _share(connection)
    for portfolio, body in connection.execute(
        "SELECT portfolio, body FROM books WHERE json_valid(body)"
    ).fetchall():
        books = json.loads(body)
        kept: dict[str, dict[str, float]] = {"levels": {}, "targets": {}}
        books["strategy_state"] = kept
        for symbol, holding in books["holdings"].items():
            holding.pop("signal", None)
            level, target = holding.pop("level", None), holding.pop("target_weight", None)
            order = holding.get("order")
            if (
                target is None
                and books["strategy"] == "hold"
                and (order or holding["units"] * holding["price"] > 5)
            ):
                target = share  # format 1 kept none, and `hold` must not rebalance what it has bought
            if level is not None:
                kept["levels"][symbol] = level
            if target is not None:
                kept["targets"][symbol] = target
            if order and order.pop("in_full", False):
                holding["wanted"] = order["answer"] = target
            if holding.pop("retarget", False):
                holding["wanted"] = target
        if books["halted"]:
            books |= _start_of_halt(connection, portfolio, books)
        connection.execute("UPDATE books SET body = ? WHERE portfolio = ?", (json.dumps(books), portfolio))


def _start_of_halt(connection: sqlite3.Connection, portfolio: str, books: dict[str, Any]) -> dict[str, Any]:
    """Nothing was held afterwards, so all the exposure belongs to the steps before."""
    query = "SELECT max(time) FROM events WHERE kind = 'halt' AND portfolio = ?"
    halted_at = connection.execute(query, (portfolio,)).fetchone()[0] or books["time"]
    part_before = max(halted_at - books["started_at"], 1) / max(books["time"] - books["started_at"], 1)
    exposure = books["exposure_sum"] / max(books["steps"] * part_before, 1)
    return {"halted_at": halted_at, "exposure_at_halt": min(exposure, 1.0)}


def complete_first_decisions(connection: sqlite3.Connection) -> None:
    """Format 1 stored neither the strategy nor the plan nor the order, so those are taken from the band."""

    def completed(text: str, action: str, reason: str, exposure: float, target: float) -> str:
        detail = json.loads(text)
        override = reason if reason in _FIRST_OVERRIDES else None
        planned = exposure if reason == "in_band" else target
        if "gate" in detail:
            detail["base"] = detail["forecast"][-1]
            if not override and reason != "in_band":
                planned = _planned(detail["gate"], action, exposure, target)
        trade = [override, planned, exposure if action == "HOLD" else planned, None]
        return json.dumps(detail | {"strategy": "hybrid", "trade": trade}, separators=(",", ":"))

    connection.create_function("completed", 5, completed)
    connection.execute(
        "UPDATE decisions SET detail = completed(detail, action, reason, exposure, target) "
        "WHERE CASE WHEN json_valid(detail) THEN json_type(detail, '$.trade') IS NULL END"
    )


def _planned(gate: list[float], action: str, exposure: float, target: float) -> float:
    _, _, trust, band, gain_bps, hurdle_bps = gate
    if (trust and gain_bps > hurdle_bps) or not target:
        return target
    if abs(target - exposure) <= band:  # for a trade, only because of rounding
        return exposure if action == "HOLD" else (target + exposure) / 2
    if exposure < band / 2:
        return target
    return target - band / 2 if target > exposure else target + band / 2


def _share(connection: sqlite3.Connection) -> float:
    query = "SELECT 1.0 / max(json_array_length(value, '$.symbols'), 1) FROM meta WHERE key = 'market'"
    return float((connection.execute(query).fetchone() or (1.0,))[0])
