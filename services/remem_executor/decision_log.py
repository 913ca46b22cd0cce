"""The main portfolio's decisions, each with all that led to it. Callers hold the transaction."""

from typing import Any

from pydantic_core import from_json, to_json

from remem.contracts.common import FiveAction, Page
from remem.contracts.executor import Decision, DecisionSummary, Fill, Forecast, Gate, RiskCheck, TradeFilter
from remem.contracts.feed import Bar
from remem.contracts.memory import RECALL_FEATURES
from remem.market.state import FEATURES
from remem.money import plain, to_decimal
from remem.portfolio.account import TradeDecision
from remem.runtime.database import Database
from remem.runtime.paging import conditions, page_of
from remem.times import DAY, HOUR
from remem_executor.explain import why
from remem_executor.signals import ForecastRow, PolicyOutput

_SUMMARY = (
    "id",
    "symbol",
    "time",
    "action",
    "move",
    "reason",
    "price",
    "exposure",
    "target",
    "missing",
    "debate_id",
)
_SIGNIFICANT_CHANGE = 0.3


class DecisionLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def count(self) -> int:
        """Of all decisions ever made, compacted ones included."""
        return int(self._database.scalar("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'") or 0)

    def add(
        self,
        time: int,
        bar: Bar,
        ruling: TradeDecision,
        reading: PolicyOutput | None,
        boundary: int,
        checkpoint: str,
    ) -> DecisionSummary:
        row = (
            *(bar.symbol, time, ruling.action, _move(ruling), ruling.reason, plain(to_decimal(bar.close))),
            *(
                round(ruling.exposure, 4),
                round(ruling.target, 4),
                ",".join(reading.missing if reading else ()),
            ),
            reading.advice.debate_id if reading and reading.advice else None,
        )
        detail = to_json(_detail(bar, ruling, reading, boundary, checkpoint)).decode()
        added = self._database.execute(
            f"INSERT INTO decisions VALUES (NULL, {'?, ' * len(row)}?, ?)",
            (*row, "pending" if ruling.order else None, detail),
        )
        return _summary((added.lastrowid, *row))

    def close_order(self, symbol: str, decided_at: int, status: str) -> int:
        """Mark a decision's order as filled or expired. Returns the decision's id."""
        key = (symbol, decided_at)
        self._database.execute(
            "UPDATE decisions SET order_status = ? WHERE symbol = ? AND time = ?", (status, *key)
        )
        return int(self._database.scalar("SELECT id FROM decisions WHERE symbol = ? AND time = ?", key))

    def page(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[DecisionSummary]:
        trades_only = where.action in ("BUY", "SELL")
        index = (
            "trades_by_time" if trades_only else "one_decision_a_bar" if where.symbol else "decisions_by_time"
        )
        ends = [] if where.end is None else [where.end - 1]
        after_cursor, at = "1", []
        if cursor is not None:
            # The cursor's own row may have been compacted since; the next one serves as well.
            row = self._database.execute(
                "SELECT time FROM decisions WHERE id >= ? LIMIT 1", (cursor,)
            ).fetchone()
            if row:
                after_cursor, at = "(time < ? OR id < ?)", [row[0], cursor]
                ends.append(row[0])
        clause, values = conditions(
            {
                "symbol = ?": where.symbol,
                "action = ? AND action != 'HOLD'" if trades_only else "action = ?": where.action,
                "time >= ?": where.start,
                "time <= ?": min(ends, default=None),
            }
        )
        rows = self._database.execute(
            f"SELECT {', '.join(_SUMMARY)} FROM decisions INDEXED BY {index} "
            f"WHERE {clause} AND {after_cursor} ORDER BY time DESC, id DESC LIMIT ?",
            [*values, *at, limit + 1],
        )
        return page_of([_summary(row) for row in rows], limit)

    def get(self, decision_id: int, fill: Fill | None) -> Decision | None:
        query = f"SELECT {', '.join(_SUMMARY)}, order_status, detail FROM decisions WHERE id = ?"
        row = self._database.execute(query, (decision_id,)).fetchone()
        if row is None:
            return None
        summary, detail = _summary(row[:-2]), from_json(row[-1])
        decision = Decision(
            **dict(summary),
            why="",
            state=dict(zip(FEATURES, detail.get("state") or (), strict=False)),
            boundary=detail.get("boundary"),
            memory_ids=detail.get("memories", []),
            recall=dict(zip(RECALL_FEATURES, detail.get("recall", ()), strict=False)),
            checkpoint=detail["checkpoint"],
            forecast=_forecast(detail["forecast"]) if "forecast" in detail else None,
            without={stream: _forecast(each) for stream, each in detail.get("without", {}).items()},
            gate=_gate(summary, detail) if "gate" in detail else None,
            checks=[RiskCheck(name=name, passed=ok, detail=text) for name, ok, text in detail["checks"]],
            order_status=row[-2],
            fill=fill,
        )
        return decision.model_copy(update={"why": why(decision)})

    def compact(self, before: int) -> None:
        """Fold up to six hours of the oldest holds into daily counts, and thin their equity to hourly."""
        start = self._database.get("compacted_until") or self._database.scalar(
            "SELECT min(time) FROM decisions"
        )
        if start is None or start + HOUR > before:
            return
        span = (start, min(start + 6 * HOUR, before))
        old_holds = "FROM decisions WHERE time >= ? AND time < ? AND action = 'HOLD'"
        self._database.execute(
            f"INSERT INTO compacted_holds SELECT time / {DAY}, symbol, reason, count(*) {old_holds} "
            "GROUP BY 1, 2, 3 ON CONFLICT DO UPDATE SET holds = holds + excluded.holds",
            span,
        )
        self._database.execute(f"DELETE {old_holds}", span)
        self._database.execute(
            f"DELETE FROM equity WHERE time >= ? AND time < ? AND time % {HOUR} != 0", span
        )
        self._database.put("compacted_until", span[1])


def _move(ruling: TradeDecision) -> FiveAction:
    large = abs(ruling.target - ruling.exposure) >= _SIGNIFICANT_CHANGE
    if ruling.action == "BUY":
        return "significantly_increase" if large else "increase"
    if ruling.action == "SELL":
        return "significantly_decrease" if large else "decrease"
    return "hold"


def _detail(
    bar: Bar, ruling: TradeDecision, reading: PolicyOutput | None, boundary: int, checkpoint: str
) -> dict[str, object]:
    """Positional where it can be: there is one of these for every symbol and minute."""
    detail: dict[str, object] = {"state": bar.state, "checkpoint": checkpoint, "checks": ruling.checks}
    if reading:
        detail |= {"boundary": boundary, "forecast": reading.forecast, "without": reading.without}
    if reading and reading.precedents:
        detail |= {"memories": reading.precedents.ids, "recall": reading.precedents.features}
    if reading and (aim := ruling.aim):
        numbers = (aim.say, reading.signals["main"].trust, ruling.band, aim.gain_bps, aim.hurdle_bps)
        detail["gate"] = [aim.level, *(round(number, 4) for number in numbers)]
    return detail


def _summary(row: tuple[Any, ...]) -> DecisionSummary:
    fields = dict(zip(_SUMMARY, row, strict=True))
    fields["missing"] = fields["missing"].split(",") if fields["missing"] else []
    return DecisionSummary.model_validate(fields)


def _forecast(row: ForecastRow) -> Forecast:
    probabilities, edge_bps, annual_vol, prior = row
    return Forecast(probabilities=probabilities, edge_bps=edge_bps, annual_vol=annual_vol, prior=prior)


def _gate(summary: DecisionSummary, detail: dict[str, Any]) -> Gate:
    numbers = dict(
        zip(("level", "say", "trust", "band", "gain_bps", "hurdle_bps"), detail["gate"], strict=True)
    )
    prior = _forecast(detail["forecast"]).prior
    return Gate(exposure=summary.exposure, target=summary.target, prior=prior, **numbers)
