"""The executor's migrations that rewrite stored JSON. They work on plain values, and never change."""

import json
import sqlite3
from collections import defaultdict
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


def find_round_trips(connection: sqlite3.Connection) -> None:
    """Work the round trips out from the fills. Their highs and lows were not recorded.

    The books also had a flag for a stop-loss that was reached, where they now name the kind of stop.
    """
    under_way: dict[tuple[str, str], dict[str, float]] = {}
    held: dict[tuple[str, str], float] = defaultdict(float)
    query = """SELECT f.portfolio, f.symbol, side, f.time, quantity, f.price, fee, fee_asset, reason
               FROM fills f LEFT JOIN decisions d ON d.id = decision_id ORDER BY f.id"""
    least_values = _least_order_values(connection)
    for portfolio, symbol, side, time, *amounts, fee_asset, reason in connection.execute(query).fetchall():
        key, (quantity, price, fee) = (portfolio, symbol), map(float, amounts)
        coin_fee = fee if side == "BUY" and symbol.startswith(fee_asset) else 0.0
        coins = quantity - coin_fee if side == "BUY" else -quantity
        held[key] += coins
        if side == "BUY" and key not in under_way:
            under_way[key] = defaultdict(float, opened=time, high=price, low=price, is_watched=False)
        if (trip := under_way.get(key)) is None:
            continue
        sums = {"bought": quantity, "bought_for": quantity * price, "paid": quantity * price + fee - coin_fee}
        if side == "SELL":
            sums = {"sold": quantity, "sold_for": quantity * price, "received": quantity * price - fee}
        for name, amount in (sums | {"units": coins, "fills": 1}).items():
            trip[name] += amount
        trip.update(high=max(trip["high"], price), low=min(trip["low"], price))
        if side == "SELL" and held[key] * price < least_values.get(symbol, 0.01):
            reason = "strategy" if reason in (None, "rebalance", "tilt") else reason
            _store_round_trip(connection, key, under_way.pop(key), time, price, reason)

    for portfolio, body in connection.execute(
        "SELECT portfolio, body FROM books WHERE json_valid(body)"
    ).fetchall():
        books = json.loads(body)
        for symbol, holding in books["holdings"].items():
            holding["exit_due"] = "stop_loss" if holding.pop("stop_hit", False) else ""
            holding["trip"] = under_way.get((portfolio, symbol), {})
        connection.execute("UPDATE books SET body = ? WHERE portfolio = ?", (json.dumps(books), portfolio))


def _least_order_values(connection: sqlite3.Connection) -> dict[str, float]:
    """By symbol: a position worth less cannot be sold."""
    stored = connection.execute("SELECT value FROM meta WHERE key = 'market'").fetchone()
    instruments = json.loads(stored[0])["instruments"] if stored else {}
    return {symbol: max(float(rules["min_notional"]), 0.01) for symbol, rules in instruments.items()}


def _store_round_trip(
    connection: sqlite3.Connection,
    key: tuple[str, str],
    trip: dict[str, float],
    time: int,
    price: float,
    reason: str,
) -> None:
    profit = trip["received"] + trip["units"] * price - trip["paid"]
    prices = trip["bought_for"] / trip["bought"], trip["sold_for"] / trip["sold"]
    figures = profit / trip["paid"], reason, trip["bought"], profit, trip["fills"]
    connection.execute(
        "INSERT INTO round_trips VALUES (NULL, ?, ?, 'long', ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?)",
        (*key, trip["opened"], time, *prices, *figures),
    )


def name_waits_for_either_side(connection: sqlite3.Connection) -> None:
    """The minimum hold and the cooldown were named for a long, and no gross value was kept."""

    def renamed(books: Any) -> Any:
        for holding in books["holdings"].values():
            holding.update(reduce_after=holding.pop("sell_after", 0), open_after=holding.pop("buy_after", 0))
        return books | {"gross": books.get("invested", 0.0), "gross_sum": books.get("exposure_sum", 0.0)}

    rewrite_json(connection, "books", "body", renamed)


def _share(connection: sqlite3.Connection) -> float:
    query = "SELECT 1.0 / max(json_array_length(value, '$.symbols'), 1) FROM meta WHERE key = 'market'"
    return float((connection.execute(query).fetchone() or (1.0,))[0])
