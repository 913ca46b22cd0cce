"""The durable ledger: each portfolio's state, its fills and their entries. Callers hold the transaction."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from remem.contracts.common import Page
from remem.contracts.executor import EARLIER, Event, Fill, Payment, PortfolioRoundTrip, RoundTrip, TradeFilter
from remem.contracts.feed import MarketInfo
from remem.money import plain
from remem.portfolio.state import Entry, Execution, PortfolioState, Transfer
from remem.runtime.database import Database
from remem.runtime.paging import conditions, page_of

M = TypeVar("M", bound=BaseModel)

_STATE = TypeAdapter(PortfolioState)
_TABLES_BY_PORTFOLIO = (
    *("books", "entries", "fills", "payments"),
    *("decisions", "compacted_holds", "events", "round_trips"),
)


class StartMark(NamedTuple):
    """Where a portfolio's books stood on a bar on which some standing began."""

    equity: float
    invested: float
    exposure_sum: float
    steps: int


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._read: dict[str, tuple[str, PortfolioState]] = {}

    def market(self) -> MarketInfo | None:
        stored = self._database.get("market")
        return MarketInfo.model_validate(stored) if stored else None

    def save_market(self, market: MarketInfo) -> None:
        listings = self.listings()
        if not listings or listings[-1][1] != market.symbols:
            self._database.put("listings", [*listings, (market.watermark, market.symbols)])
        self._database.put("market", market.model_dump(mode="json"))

    def listings(self) -> list[tuple[int, list[str]]]:
        """Each change of the symbols to trade."""
        return [(time, symbols) for time, symbols in self._database.get("listings", [])]

    def states(self) -> dict[str, PortfolioState]:
        rows = self._database.execute("SELECT portfolio, body FROM books ORDER BY rowid")
        return {portfolio: _STATE.validate_json(body) for portfolio, body in rows}

    def state(self, portfolio: str) -> PortfolioState | None:
        body = self._database.scalar("SELECT body FROM books WHERE portfolio = ?", (portfolio,))
        return _STATE.validate_json(body) if body else None

    def state_to_read(self, portfolio: str) -> PortfolioState | None:
        """It is parsed once for each change, and shared, so nobody may change it."""
        body = self._database.scalar("SELECT body FROM books WHERE portfolio = ?", (portfolio,))
        if body and (portfolio not in self._read or self._read[portfolio][0] != body):
            self._read[portfolio] = body, _STATE.validate_json(body)
        return self._read[portfolio][1] if body else None

    def open_state(self, portfolio: str, state: PortfolioState) -> None:
        self._database.execute(
            "INSERT INTO books VALUES (?, ?)", (portfolio, _STATE.dump_json(state).decode())
        )
        self._post(portfolio, None, Entry(state.currency, state.starting_cash, "deposit"))

    def names(self) -> list[str]:
        """Of all books, oldest first."""
        return [name for (name,) in self._database.execute("SELECT portfolio FROM books ORDER BY rowid")]

    def params(self, portfolio: str) -> dict[str, Any]:
        """Those that its strategy last ran with, without secrets."""
        params: dict[str, Any] = self._database.get(f"params:{portfolio}", {})
        return params

    def save_params(self, portfolio: str, params: Mapping[str, Any]) -> None:
        self._database.put(f"params:{portfolio}", to_jsonable_python(params, fallback=str))

    def set_aside(self, portfolio: str) -> str:
        """Move its books and all its record to the name of an earlier standing, and answer that.

        The snapshots of equity keep the first name. Each standing reads those of its own time.
        """
        earlier = f"{portfolio}{EARLIER}"
        earlier += str(1 + sum(name.startswith(earlier) for name in self.names()))
        for table in _TABLES_BY_PORTFOLIO:
            query = f"UPDATE {table} SET portfolio = ? WHERE portfolio = ?"
            self._database.execute(query, (earlier, portfolio))
        self.save_params(earlier, self.params(portfolio))
        self.discard(portfolio)
        return earlier

    def discard(self, portfolio: str) -> None:
        """For books that have seen no bar, and for what is left of those that were set aside."""
        for table in ("books", "entries", "agent_requests", "agent_forecasts"):
            self._database.execute(f"DELETE FROM {table} WHERE portfolio = ?", (portfolio,))

    def save_state(self, portfolio: str, state: PortfolioState) -> None:
        body = _STATE.dump_json(state).decode()
        self._database.execute("UPDATE books SET body = ? WHERE portfolio = ?", (body, portfolio))

    def add_fill(
        self, portfolio: str, execution: Execution, decision_id: int | None, *, is_margin: bool = False
    ) -> Fill:
        fill_id = 1 + (self._database.scalar("SELECT max(id) FROM fills") or 0)
        fields = {"id": fill_id, "decision_id": decision_id, "portfolio": portfolio, **asdict(execution)}
        fields["effect"] = execution.effect if is_margin else None
        fill = Fill.model_validate(fields | {"decided_at": min(execution.decided_at, execution.time)})
        self._insert("fills", fill.model_dump(mode="json"))
        for entry in execution.entries:
            self._post(portfolio, fill_id, entry)
        return fill

    def add_payment(self, portfolio: str, transfer: Transfer, currency: str) -> Payment:
        """Store it after the round trips of its step, one of which may have owed it."""
        payment_id = 1 + (self._database.scalar("SELECT max(id) FROM payments") or 0)
        payment = Payment.model_validate({"id": payment_id, "portfolio": portfolio, **asdict(transfer)})
        self._insert("payments", payment.model_dump(mode="json"))
        self._post(portfolio, None, Entry(currency, transfer.amount, transfer.kind))
        if transfer.is_after_its_trip:
            self._database.execute(
                """UPDATE round_trips SET funding = round(funding - :amount, 8),
                       profit = round(profit + :amount, 8),
                       net_return = round(net_return + :amount / (quantity * entry_price), 10)
                   WHERE id = (SELECT max(id) FROM round_trips WHERE portfolio = :portfolio
                       AND symbol = :symbol AND opened < :time AND (side = 'short') = (:quantity < 0))""",
                dict(payment) | {"amount": float(payment.amount), "quantity": float(payment.quantity)},
            )
        return payment

    def add_round_trip(self, portfolio: str, trip: RoundTrip) -> None:
        self._insert("round_trips", {"portfolio": portfolio, **dict(trip)})

    def _insert(self, table: str, row: Mapping[str, object]) -> None:
        self._database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values())
        )

    def _post(self, portfolio: str, fill_id: int | None, entry: Entry) -> None:
        row = (portfolio, fill_id, entry.asset, plain(entry.amount), entry.kind)
        self._database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def fills(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Fill]:
        clause, values = conditions(
            {
                "+symbol = ?": where.symbol,  # the plus keeps SQLite on the index that gives the order
                "side = ?": where.action,
                "(SELECT reason FROM decisions WHERE id = decision_id) = ?": where.reason,
                "time >= ?": where.start,
                "time < ?": where.end,
                "id < ?": cursor,
            }
        )
        clause, values = f"portfolio = ? AND {clause}", [where.portfolio, *values]
        return page_of(self._newest(Fill, "fills", clause, values, limit + 1), limit)

    def fill_of(self, decision_id: int) -> Fill | None:
        return next(iter(self._select(Fill, "fills", "decision_id = ?", [decision_id])), None)

    def payments(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Payment]:
        clause, values = conditions(
            {
                "portfolio = ?": where.portfolio,
                "symbol = ?": where.symbol,
                "time >= ?": where.start,
                "time < ?": where.end,
                "id < ?": cursor,
            }
        )
        return page_of(self._newest(Payment, "payments", clause, values, limit + 1), limit)

    def round_trips(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[PortfolioRoundTrip]:
        clause, values = conditions(
            {
                "portfolio = ?": where.portfolio,
                "symbol = ?": where.symbol,
                "exit_reason = ?": where.reason,
                "closed >= ?": where.start,
                "closed < ?": where.end,
                "id < ?": cursor,
            }
        )
        return page_of(self._newest(PortfolioRoundTrip, "round_trips", clause, values, limit + 1), limit)

    def _newest(self, model: type[M], table: str, clause: str, values: list[object], count: int) -> list[M]:
        return self._select(model, table, f"{clause} ORDER BY id DESC LIMIT ?", [*values, count])

    def _select(self, model: type[M], table: str, clause: str, values: list[object]) -> list[M]:
        """The table has a column for each field of the model."""
        columns = tuple(model.model_fields)
        rows = self._database.execute(f"SELECT {', '.join(columns)} FROM {table} WHERE {clause}", values)
        return [model.model_validate(dict(zip(columns, row, strict=True))) for row in rows]

    def add_equity(self, time: int, states: Mapping[str, PortfolioState]) -> None:
        values = json.dumps({portfolio: round(state.equity, 8) for portfolio, state in states.items()})
        self._database.execute("INSERT OR REPLACE INTO equity VALUES (?, ?)", (time, values))
        if any(state.started_at == time for state in states.values()):
            marks = {
                name: StartMark(each.equity, each.invested, each.exposure_sum, each.steps)
                for name, each in states.items()
            }
            self._database.put(f"start:{time}", marks)

    def start_marks(self, time: int) -> dict[str, StartMark]:
        """Unlike the snapshots of equity, these are never thinned."""
        return {name: StartMark(*each) for name, each in self._database.get(f"start:{time}", {}).items()}

    def snapshot_times(self, after: int, before: int) -> list[int]:
        query = "SELECT time FROM equity WHERE time > ? AND time < ?"
        return [time for (time,) in self._database.execute(query, (after, before))]

    def fill_in_equity(self, portfolio: str, by_time: Mapping[int, float]) -> None:
        """Add it to those snapshots, and make the ones that are missing."""
        rows = [(time, json.dumps({portfolio: round(equity, 8)})) for time, equity in by_time.items()]
        merged = "by_portfolio = json_patch(by_portfolio, excluded.by_portfolio)"
        self._database.executemany(
            f"INSERT INTO equity VALUES (?, ?) ON CONFLICT DO UPDATE SET {merged}", rows
        )

    def equity_curve(self, points: int) -> dict[int, dict[str, float]]:
        """At most `points` snapshots, evenly spread in time, the first and the last among them."""
        first = self._database.scalar("SELECT min(time) FROM equity")
        last = self._database.scalar("SELECT max(time) FROM equity")
        if first is None:
            return {}
        wanted = sorted({last - (last - first) * index // max(points - 1, 1) for index in range(points)})
        return dict(map(self.snapshot_by, wanted))

    def snapshot_by(self, time: int) -> tuple[int, dict[str, float]]:
        """The last one up to that time, with its own time. Before the first, it is empty."""
        query = "SELECT time, by_portfolio FROM equity WHERE time <= ? ORDER BY time DESC LIMIT 1"
        row = self._database.execute(query, (time,)).fetchone()
        return (row[0], json.loads(row[1])) if row else (time, {})

    def add_event(self, portfolio: str, time: int, kind: str, text: str) -> Event:
        row = (time, kind, text, portfolio)
        return _event(
            (self._database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", row).lastrowid, *row)
        )

    def extend_event(self, event_id: int, sentence: str) -> None:
        self._database.execute("UPDATE events SET text = text || ' ' || ? WHERE id = ?", (sentence, event_id))

    def events(
        self, portfolio: str, limit: int, cursor: int | None, kinds: Sequence[str] = ()
    ) -> Page[Event]:
        of_kind = {"kind IN (SELECT value FROM json_each(?))": json.dumps(kinds) if kinds else None}
        clause, values = conditions({"portfolio = ?": portfolio, "id < ?": cursor} | of_kind)
        query = f"SELECT {', '.join(Event.model_fields)} FROM events WHERE {clause} ORDER BY id DESC LIMIT ?"
        return page_of([*map(_event, self._database.execute(query, [*values, limit + 1]))], limit)


def _event(row: tuple[object, ...]) -> Event:
    return Event.model_validate(dict(zip(Event.model_fields, row, strict=True)))
