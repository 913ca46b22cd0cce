"""The main portfolio and its shadows, stepped together and written down. Callers hold the transaction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from remem.contracts.executor import MAIN, SHADOWS, DecisionSummary, Fill, Trades
from remem.contracts.feed import Bar, MarketInfo
from remem.market.timescale import Timescale
from remem.portfolio.account import Account, Step
from remem.portfolio.baselines import InOrOut
from remem.portfolio.portfolio import LimitedPortfolio
from remem.portfolio.state import PortfolioState
from remem.settings import Settings
from remem.times import DAY, iso
from remem_executor.decision_log import DecisionLog
from remem_executor.ledger import Ledger
from remem_executor.signals import PolicyOutput


class Engine:
    def __init__(
        self, market: MarketInfo, settings: Settings, ledger: Ledger, decision_log: DecisionLog
    ) -> None:
        """Loads the books, and opens those that do not exist yet."""
        self.market, self.timescale = market, Timescale(market.interval)
        self._ledger, self._decision_log = ledger, decision_log
        self._keep_holds = round(settings.executor.keep_holds_days * DAY)
        stored = ledger.books()
        self._accounts: dict[str, Account] = {}
        for name in (MAIN, *SHADOWS):
            self._accounts[name] = account = (InOrOut if name == "hold" else LimitedPortfolio)(
                market.instruments, settings, self.timescale, symbols=market.symbols, book=stored.get(name)
            )
            if name not in stored:
                ledger.open_book(name, account.book)
        ledger.save_market(market)
        self.books = {name: account.book for name, account in self._accounts.items()}

    def undecided(self, time: int, bars: Sequence[Bar]) -> list[Bar]:
        holdings = self.books[MAIN].holdings
        return [bar for bar in bars if bar.symbol in holdings and holdings[bar.symbol].decided_at < time]

    def gaps(self, time: int, bars: Sequence[Bar]) -> dict[str, int]:
        """For each symbol that has skipped bars, the time of its last decision."""
        last = {bar.symbol: self.books[MAIN].holdings[bar.symbol].decided_at for bar in bars}
        return {symbol: at for symbol, at in last.items() if at and time - at > self.timescale.longest_gap}

    def saw_low(self, symbol: str, low: float) -> None:
        """Tell the stops of a price that no batch carried."""
        for account in self._accounts.values():
            if isinstance(account, LimitedPortfolio):
                account.watch_stop(symbol, low)

    def trade(
        self, time: int, now: int, bars: Sequence[Bar], readings: Mapping[str, PolicyOutput], checkpoint: str
    ) -> Trades:
        main = self.books[MAIN]
        before, gaps = replace(main), self.gaps(time, bars)
        benchmark = self.books["hold"].equity
        steps = {}
        for name, account in self._accounts.items():
            signals = [readings[bar.symbol].signals[name] if bar.symbol in readings else None for bar in bars]
            steps[name] = account.step(time, bars, signals, now)
            self._ledger.save_book(name, account.book)

        boundary = self.timescale.boundary(time)
        decisions: list[DecisionSummary] = [
            self._decision_log.add(time, bar, ruling, readings.get(bar.symbol), boundary, checkpoint)
            for bar, ruling in zip(bars, steps[MAIN].rulings, strict=True)
        ]
        fills = self._record_orders(steps)
        notices = [*_gap_notices(gaps, time), *_state_notices(before, main, benchmark)]
        self._ledger.add_equity(main.time, self.books)
        self._decision_log.compact(time - self._keep_holds)
        events = [self._ledger.add_event(time, kind, text) for kind, text in notices]
        return Trades(time=time, decisions=decisions, fills=fills, events=events)

    def _record_orders(self, steps: Mapping[str, Step]) -> list[Fill]:
        """Returns the main portfolio's fills."""
        for order in steps[MAIN].expired:
            self._decision_log.close_order(order.symbol, order.decided_at, "expired")
        fills = [
            self._ledger.add_fill(
                MAIN, each, self._decision_log.close_order(each.symbol, each.decided_at, "filled")
            )
            for each in steps[MAIN].executions
        ]
        for name in SHADOWS:
            for execution in steps[name].executions:
                self._ledger.add_fill(name, execution, None)
        return fills


def _gap_notices(gaps: Mapping[str, int], time: int) -> Iterator[tuple[str, str]]:
    for since in sorted(set(gaps.values())):
        symbols = ", ".join(symbol for symbol, at in gaps.items() if at == since)
        yield (
            "gap",
            f"No decisions on {symbols} between {iso(since)} and {iso(time)}: no usable bars reached the "
            "executor. The exchange had none, the bot was off for over a day, or a message was set aside.",
        )


def _state_notices(
    before: PortfolioState, after: PortfolioState, benchmark: float
) -> Iterator[tuple[str, str]]:
    if before.day and after.day > before.day:
        start = float(before.starting_cash)
        yield (
            "day",
            f"{iso(before.day * DAY)[:10]}: equity {before.equity:,.2f} {before.currency}, "
            f"{before.equity / before.day_start_equity - 1:+.2%} on the day. Since the start "
            f"{before.equity / start - 1:+.2%}, against {benchmark / start - 1:+.2%} for holding, "
            f"after {before.fills} fills that cost {before.costs:,.2f}.",
        )
    if after.reducing and (not before.reducing or after.day > before.day):
        yield "reducing", f"{after.reducing} No more buying until midnight UTC."
    if after.halted and not before.halted:
        yield "halt", f"{after.halted} Selling everything. Run `remem clear-halt` to trade again."
