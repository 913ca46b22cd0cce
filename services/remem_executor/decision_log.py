"""The portfolios' decisions, each with all that led to it. Callers hold the transaction."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from remem.contracts.common import FiveAction, Page
from remem.contracts.executor import (
    MAIN,
    Action,
    Decision,
    DecisionSummary,
    Evidence,
    Fill,
    Forecast,
    Gate,
    RiskCheck,
    TradeFilter,
)
from remem.contracts.memory import RECALL_FEATURES, PrecedentSummary
from remem.market.state import feature_names
from remem.market.timescale import Timescale
from remem.money import plain, to_decimal
from remem.portfolio.steps import TradeDecision
from remem.runtime.database import Database
from remem.runtime.paging import conditions, page_of
from remem.strategies.aims import Aim, Explanation
from remem.strategies.recent import SlowPrecedents
from remem.times import DAY, HOUR
from remem_executor.explain import why
from remem_executor.target_parts import target_parts

_COLUMNS = (
    *("id", "portfolio", "symbol", "time", "action", "move", "reason", "price"),
    *("exposure", "target", "share", "missing", "debate_id", "order_status"),
)
_GATE_FIELDS = ("level", "say", "trust", "band", "gain_bps", "hurdle_bps")
_SIGNIFICANT_CHANGE = 0.3


@dataclass(frozen=True)
class Grounds:
    """What a decision was made on."""

    strategy: str
    share: float
    """The symbol's equal share of equity. Sizes are stored as fractions of it."""
    aim: Aim | None = None
    state: list[float] | None = None
    precedents: PrecedentSummary | None = None
    boundary: int | None = None
    explanation: Explanation = field(default_factory=Explanation)
    slow_precedents: SlowPrecedents | None = None


def target_of(decision: TradeDecision, aim: Aim | None) -> float:
    """The weight to show as the target. A band's order goes only part of the way there."""
    was_answered_in_full = aim is not None and not aim.band and bool(decision.checks)
    return decision.target if aim is None or decision.override or was_answered_in_full else aim.target


class DecisionLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def count(self) -> int:
        """Of all that `main` ever decided, compacted holds included."""
        query = "SELECT json_extract(body, '$.decisions') FROM books WHERE portfolio = ?"
        return int(self._database.scalar(query, (MAIN,)) or 0)

    def add(self, portfolio: str, decision: TradeDecision, grounds: Grounds) -> DecisionSummary:
        aim = grounds.aim
        exposure, target = decision.weight / grounds.share, target_of(decision, aim) / grounds.share
        row = {
            "portfolio": portfolio,
            "symbol": decision.symbol,
            "time": decision.time,
            "action": decision.action,
            "move": _move(decision.action, target - exposure),
            "reason": decision.reason,
            "price": plain(to_decimal(decision.price)),
            "exposure": round(exposure, 4),
            "target": round(target, 4),
            "share": grounds.share,
            "missing": ",".join(grounds.explanation.missing),
            "debate_id": grounds.explanation.debate_id,
            "order_status": "pending" if decision.order else None,
            "detail": to_json(_detail(decision, grounds) | self._store_once(grounds)).decode(),
        }
        added = self._database.execute(
            f"INSERT INTO decisions ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
            list(row.values()),
        )
        return _summary(row | {"id": added.lastrowid})

    def _store_once(self, grounds: Grounds) -> dict[str, object]:
        """Store what a day's decisions have in common. Returns the keys that refer to it."""
        explanation, slow = grounds.explanation, grounds.explanation.slow
        if slow and slow.recall and grounds.slow_precedents:
            slow = slow.model_copy(update={"memory_ids": grounds.slow_precedents.found.ids})
        if explanation.numbers and not slow:  # a strategy's own words change with every answer
            return {"note": explanation.note}
        if not (slow or explanation.note):
            return {}
        parts = {name: round(part, 4) for name, part in explanation.parts.items()}
        body = to_json({"slow": slow, "parts": parts, "note": explanation.note}).decode()
        found = self._database.scalar("SELECT id FROM shared_grounds WHERE body = ?", (body,))
        insert = "INSERT INTO shared_grounds (body) VALUES (?)"
        return {"shared": found or self._database.execute(insert, (body,)).lastrowid}

    def close_order(self, portfolio: str, symbol: str, decided_at: int, status: str) -> int | None:
        """Mark a decision's order as filled, expired or cancelled. Returns the decision's id."""
        key, match = (portfolio, symbol, decided_at), "portfolio = ? AND symbol = ? AND time = ?"
        self._database.execute(f"UPDATE decisions SET order_status = ? WHERE {match}", (status, *key))
        decision_id: int | None = self._database.scalar(f"SELECT id FROM decisions WHERE {match}", key)
        return decision_id

    def page(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[DecisionSummary]:
        trades_only = where.trades_only or where.order_status or where.action in ("BUY", "SELL")
        index = (
            "trades_by_time" if trades_only else "one_decision_a_bar" if where.symbol else "decisions_by_time"
        )
        clause, values = conditions(
            {
                "portfolio = ? AND action != 'HOLD'" if trades_only else "portfolio = ?": where.portfolio,
                "symbol = ?": where.symbol,
                "action = ?": where.action,
                "reason = ?": where.reason,
                "order_status = ?": where.order_status,
                "time >= ?": where.start,
            }
        )
        if ends := self._ends(where, cursor):
            time, first_id = min(ends)
            clause, values = (
                f"{clause} AND time <= ? AND (time < ? OR id < ?)",
                [*values, time, time, first_id],
            )
        rows = self._database.execute(
            f"SELECT {', '.join(_COLUMNS)} FROM decisions INDEXED BY {index} "
            f"WHERE {clause} ORDER BY time DESC, id DESC LIMIT ?",
            [*values, limit + 1],
        )
        return page_of([_summary(dict(zip(_COLUMNS, row, strict=True))) for row in rows], limit)

    def _ends(self, where: TradeFilter, cursor: int | None) -> list[tuple[int, int]]:
        """The times and ids that a page must stay before."""
        ends = [] if where.end is None else [(where.end, 0)]
        if cursor is not None:
            # The cursor's own row may have been compacted since; the next one serves as well.
            time = self._database.scalar("SELECT time FROM decisions WHERE id >= ? LIMIT 1", (cursor,))
            ends += [] if time is None else [(time, cursor)]
        return ends

    def get(self, decision_id: int, fill: Fill | None, timescale: Timescale) -> Decision | None:
        columns = (*_COLUMNS, "detail")
        found = self._database.execute(
            f"SELECT {', '.join(columns)} FROM decisions WHERE id = ?", (decision_id,)
        )
        if (values := found.fetchone()) is None:
            return None
        row = dict(zip(columns, values, strict=True))
        summary, detail = _summary(row), from_json(row["detail"])
        if shared := detail.get("shared"):
            detail |= from_json(
                self._database.scalar("SELECT body FROM shared_grounds WHERE id = ?", (shared,))
            )
        gate = _gate(summary, detail) if "gate" in detail else None
        override, planned, ordered, quantity = detail["trade"]
        decision = Decision(
            **dict(summary),
            why="",
            strategy=detail["strategy"],
            share=row["share"],
            wanted_weight=round(detail["wanted"] * row["share"], 6) if "wanted" in detail else None,
            override=override,
            planned_weight=round(planned * row["share"], 6),
            ordered_weight=round(ordered * row["share"], 6),
            order_quantity=quantity,
            in_full=detail.get("in_full", False),
            note=detail.get("note", ""),
            numbers=detail.get("numbers", {}),
            stop_price=detail.get("stop"),
            limit_price=detail.get("limit"),
            state=dict(zip(feature_names(timescale), detail.get("state") or (), strict=False)),
            boundary=detail.get("boundary"),
            memory_ids=detail.get("memories", []),
            recall=dict(zip(RECALL_FEATURES, detail.get("recall", ()), strict=False)),
            checkpoint=detail.get("checkpoint"),
            forecast=_forecast(detail["forecast"]) if "forecast" in detail else None,
            without={stream: _forecast(each) for stream, each in detail.get("without", {}).items()},
            slow=detail.get("slow"),
            gate=gate,
            checks=[RiskCheck(name=name, passed=ok, detail=text) for name, ok, text in detail["checks"]],
            fill=fill,
        )
        if gate:
            decision = decision.model_copy(
                update={"parts": target_parts(decision, gate, detail.get("parts", {}))}
            )
        return decision.model_copy(update={"why": why(decision)})

    def evidence(self, after: int, limit: int) -> Evidence | None:
        query = """
            SELECT fills.id, debate_id, json_extract(detail, '$.memories')
            FROM fills LEFT JOIN decisions ON decisions.id = decision_id
            WHERE fills.id > ? ORDER BY fills.id LIMIT ?
        """
        if not (rows := self._database.execute(query, (after, limit)).fetchall()):
            return None
        fills, debates, memories = zip(*rows, strict=True)
        return Evidence(
            last_fill_id=fills[-1],
            debates=sorted(set(debates) - {None}),
            memories=sorted({key for ids in memories for key in from_json(ids or "[]")}),
        )

    def compact(self, before: int) -> None:
        """Fold up to six hours of the oldest holds into daily counts, and thin their equity to hourly."""
        oldest = "SELECT time FROM decisions ORDER BY id LIMIT 1"
        start = self._database.get("compacted_until") or self._database.scalar(oldest)
        if start is None or start + HOUR > before:
            return
        span = (start, min(start + 6 * HOUR, before))
        old_holds = "FROM decisions WHERE portfolio = ? AND time >= ? AND time < ? AND action = 'HOLD'"
        for (portfolio,) in self._database.execute("SELECT portfolio FROM books").fetchall():
            self._database.execute(
                f"INSERT INTO compacted_holds SELECT portfolio, time / {DAY}, symbol, reason, count(*) "
                f"{old_holds} GROUP BY 1, 2, 3, 4 ON CONFLICT DO UPDATE SET holds = holds + excluded.holds",
                (portfolio, *span),
            )
            self._database.execute(f"DELETE {old_holds}", (portfolio, *span))
        self._database.execute(
            f"DELETE FROM equity WHERE time >= ? AND time < ? AND time % {HOUR} != 0", span
        )
        self._database.put("compacted_until", span[1])


def _move(action: Action, gap: float) -> FiveAction:
    large = abs(gap) >= _SIGNIFICANT_CHANGE
    if action == "BUY":
        return "significantly_increase" if large else "increase"
    if action == "SELL":
        return "significantly_decrease" if large else "decrease"
    return "hold"


def _detail(decision: TradeDecision, grounds: Grounds) -> dict[str, object]:
    """Positional where it can be: there is one of these for every symbol and minute."""
    detail: dict[str, object] = {
        "strategy": grounds.strategy,
        "state": grounds.state,
        "checks": decision.checks,
    }
    explanation = grounds.explanation
    if explanation.forecast:
        without = {stream: _forecast_row(each) for stream, each in explanation.without.items()}
        detail |= {
            "checkpoint": explanation.checkpoint,
            "forecast": _forecast_row(explanation.forecast),
            "without": without,
        }
    if found := grounds.precedents:
        detail |= {"boundary": grounds.boundary, "memories": found.ids, "recall": found.features}
    share, aim, gate = grounds.share, grounds.aim, explanation.gate
    if aim:
        numbers = (gate.say, gate.trust, aim.band / share, gate.gain_bps, gate.hurdle_bps)
        detail["gate"] = [gate.level, *(round(number, 4) for number in numbers)]
        detail |= {"base": round(aim.prior, 4), "wanted": round(aim.wanted / share, 4)}
    if aim and gate.lean:
        detail["lean"] = round(gate.lean, 4)
    if explanation.numbers:
        detail |= {"checkpoint": explanation.checkpoint, "numbers": explanation.numbers}
    planned, ordered = (
        round(each / share, 4) for each in (decision.target, decision.weight + decision.ordered)
    )
    detail["trade"] = [decision.override, planned, ordered, decision.order and plain(decision.order.quantity)]
    if decision.order and aim and _is_in_full(decision, aim):
        detail["in_full"] = True
    if decision.trigger:
        detail["stop"] = float(f"{decision.trigger:.8g}")
    if decision.order and decision.order.limit:
        detail["limit"] = decision.order.limit
    return detail


def _is_in_full(decision: TradeDecision, aim: Aim) -> bool:
    """Whether the strategy asked for the trade itself, rather than its band, its tilt or a limit."""
    outside_a_band = aim.band and abs(aim.target - decision.weight) > aim.band
    return not (decision.override or aim.tilted or outside_a_band)


def _summary(row: dict[str, Any]) -> DecisionSummary:
    derived = {
        "missing": row["missing"].split(",") if row["missing"] else [],
        "weight": round(row["exposure"] * row["share"], 6),
        "target_weight": round(row["target"] * row["share"], 6),
    }
    return DecisionSummary.model_validate(row | derived)


def _forecast_row(forecast: Forecast) -> list[object]:
    return [value for _, value in forecast]


def _forecast(row: list[object]) -> Forecast:
    return Forecast.model_validate(dict(zip(Forecast.model_fields, row, strict=True)))


def _gate(summary: DecisionSummary, detail: dict[str, Any]) -> Gate:
    numbers = dict(zip(_GATE_FIELDS, detail["gate"], strict=True))
    return Gate(
        exposure=summary.exposure,
        target=summary.target,
        prior=detail["base"],
        lean=detail.get("lean", 0.0),
        **numbers,
    )
