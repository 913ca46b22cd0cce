"""Checks the executor's store against itself. Each function yields the faults that it finds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal

from remem.contracts.executor import MAIN
from remem.market.timescale import Timescale
from remem.money import ZERO, plain
from remem.portfolio.funding import funding_owed
from remem.runtime.database import Database
from remem.times import iso
from remem_executor.ledger import Ledger


def audit(database: Database) -> Iterator[str]:
    yield from audit_balances(database)
    yield from _audit_fills(database)
    yield from _audit_payments(database)
    yield from _audit_orders(database)
    yield from _audit_counts(database)
    yield from _audit_gaps(database)


def audit_balances(database: Database) -> Iterator[str]:
    """Every balance equals the sum of its entries."""
    ledger = Ledger(database)
    market = ledger.market()
    sums: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for portfolio, asset, amount in database.execute("SELECT portfolio, asset, amount FROM entries"):
        sums[portfolio, asset] += Decimal(amount)
    balances, states = {}, ledger.states()
    on_margin = {portfolio for portfolio, state in states.items() if state.is_margin}
    for portfolio, state in states.items():
        balances[portfolio, state.currency] = state.cash
        for symbol, holding in state.holdings.items():
            balances[portfolio, market.instruments[symbol].base if market else symbol] = holding.quantity
    for key in sorted(sums.keys() | balances.keys()):
        balance, total = balances.get(key, ZERO), sums[key]
        if balance != total or (balance < 0 and key[0] not in on_margin):
            yield f"{key[0]}: the {key[1]} balance is {plain(balance)}; its entries give {plain(total)}."


def _audit_fills(database: Database) -> Iterator[str]:
    """Every fill has exactly its three entries, and came no earlier than its decision."""
    entries = defaultdict(list)
    for fill_id, amount in database.execute(
        "SELECT fill_id, amount FROM entries WHERE kind IN ('trade', 'fee') ORDER BY id"
    ):
        entries[fill_id].append(Decimal(amount))
    counts: Counter[str] = Counter()
    query = "SELECT id, portfolio, side, time, decided_at, quantity, price, fee FROM fills"
    for fill_id, portfolio, side, time, decided_at, *amounts in database.execute(query):
        quantity, price, fee = map(Decimal, amounts)
        sign = 1 if side == "BUY" else -1
        counts[portfolio] += 1
        if entries.pop(fill_id, None) != [sign * quantity, -sign * quantity * price, -fee]:
            yield f"Fill {fill_id} does not match its entries."
        if time < decided_at:
            yield f"Fill {fill_id} is dated before its decision."
    for fill_id in entries:
        yield f"There are entries for fill {fill_id}, which does not exist."
    for portfolio, state in Ledger(database).states().items():
        if counts[portfolio] != state.fills:
            yield f"{portfolio}: its books count {state.fills} fills, but {counts[portfolio]} are stored."


def _audit_payments(database: Database) -> Iterator[str]:
    """Every payment has its entry, and funding is what its position, mark price and rate come to."""
    query = "SELECT portfolio, kind, amount FROM entries WHERE kind IN ('funding', 'insurance')"
    entries, paid = Counter(map(tuple, database.execute(query))), defaultdict[str, Decimal](Decimal)
    query = "SELECT id, portfolio, kind, amount, quantity, mark, rate FROM payments"
    for payment_id, portfolio, kind, amount, *terms in database.execute(query):
        entries[portfolio, kind, amount] -= 1
        if kind == "funding":
            paid[portfolio] -= Decimal(amount)
            if funding_owed(*map(Decimal, terms)) != -Decimal(amount):
                yield f"Payment {payment_id} is not what its position owed."
    for portfolio in sorted({key[0] for key, count in entries.items() if count}):
        yield f"{portfolio}: its payments do not match their entries."
    for portfolio, state in Ledger(database).states().items():
        if (stored := paid[portfolio]) != state.funding:
            yield f"{portfolio}: its funding is {plain(state.funding)}; its payments give {plain(stored)}."


def _audit_orders(database: Database) -> Iterator[str]:
    """Every order is filled once, expired, cancelled, or still pending in its portfolio."""
    pending = {
        (portfolio, order.symbol, order.decided_at)
        for portfolio, state in Ledger(database).states().items()
        for order in state.pending_orders
    }
    query = """SELECT d.id, d.order_status, f.id, d.portfolio, d.symbol, d.time FROM decisions d
               LEFT JOIN fills f ON f.decision_id = d.id WHERE d.action != 'HOLD'"""
    for decision_id, status, fill_id, *key in database.execute(query):
        if (status == "filled") != (fill_id is not None) or (status == "pending") != (tuple(key) in pending):
            yield f"Decision {decision_id} has its order marked {status}; the fills or the books disagree."
    query = """SELECT f.id FROM fills f LEFT JOIN decisions d ON d.id = f.decision_id
               WHERE (f.portfolio = ? OR f.decision_id IS NOT NULL) AND d.action IS NOT f.side"""
    for (fill_id,) in database.execute(query, (MAIN,)):
        yield f"Fill {fill_id} has no decision that ordered it."


def _audit_counts(database: Database) -> Iterator[str]:
    """No decision is lost."""
    for portfolio, state in Ledger(database).states().items():
        kept = database.scalar("SELECT count(*) FROM decisions WHERE portfolio = ?", (portfolio,))
        compacted = database.scalar(
            "SELECT total(holds) FROM compacted_holds WHERE portfolio = ?", (portfolio,)
        )
        if (found := kept + int(compacted)) != state.decisions:
            yield f"{portfolio}: {state.decisions} decisions were made, but {found} are stored or counted."


def _audit_gaps(database: Database) -> Iterator[str]:
    """No bar is undecided without an event that says why."""
    if (market := Ledger(database).market()) is None:
        return
    query = """SELECT symbol, time FROM (
                   SELECT symbol, time, time - lag(time) OVER (PARTITION BY symbol ORDER BY time) AS apart
                   FROM decisions WHERE portfolio = ? AND time >= ?
                       AND time % 1000 = 0  -- a stop is decided between two closes
                       AND reason NOT IN ('delisted', 'redenominated', 'closed')) AS later
               WHERE apart > ? AND NOT EXISTS (
                   SELECT 1 FROM events
                   WHERE kind = 'gap' AND time = later.time AND instr(text, later.symbol))"""
    since, longest_gap = database.get("compacted_until", 0), Timescale(market.interval).longest_gap
    for symbol, time in database.execute(query, (MAIN, since, longest_gap)):
        yield f"{symbol} has undecided bars before {iso(time)}, and no reason is recorded."
