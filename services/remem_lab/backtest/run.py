"""What a simulation did: its fills, and its decision on every symbol and bar."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self

import numpy as np
from numpy.typing import NDArray

from remem.contracts.executor import OrderStatus, RoundTrip
from remem.market.candles import Floats
from remem.market.funding import Funding
from remem.portfolio.state import Execution, Transfer
from remem.portfolio.steps import CLOSED_WITHOUT_A_BAR, Step, TradeDecision
from remem.strategies.aims import Aims
from remem.strategies.context import TradingRules
from remem_lab.backtest.bar_grid import BarGrid
from remem_lab.backtest.listings import ListingHistory


@dataclass(eq=False)
class Run:
    """Its matrices lie over the grid. They hold NaN where there was no bar, or the strategy had no view."""

    grid: BarGrid
    listings: ListingHistory
    rules: TradingRules
    charged_funding: Callable[[str], Funding]
    recorded_funding: Mapping[str, Funding]
    """The rest of what is charged is the base rate."""
    executions: list[Execution] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    """Funding, and what the insurance fund made good."""
    cash_after: list[tuple[int, float]] = field(default_factory=list)
    """Each row on which cash moved, with what there was then."""
    orders: list[TradeDecision] = field(default_factory=list)
    """The decisions that were not holds."""
    unfilled: dict[tuple[str, int], OrderStatus] = field(default_factory=dict)
    """The orders that expired or were cancelled, by symbol and the time of their decision."""
    round_trips: list[RoundTrip] = field(default_factory=list)
    open_trips: list[RoundTrip] = field(default_factory=list)
    """The positions that were left at the end, as if each had ended at its last close without costs."""
    forecasts: Mapping[int, Mapping[str, float]] | None = None
    """The strategy's own, by round, if it makes any."""
    too_small: int = 0
    """How often a position was not opened, as its order was below the exchange's minimum."""
    liquidated_at: list[int] = field(default_factory=list)
    """The open of each bar in which it was."""
    halted: str = ""
    halted_at: int = 0

    def __post_init__(self) -> None:
        shape = self.grid.closes.shape
        self.base_exposures: Floats = np.full(shape, np.nan)
        self.edges_bps: Floats = np.full(shape, np.nan)
        self.wanted: Floats = np.full(shape, np.nan)
        """The weight that the strategy asked for."""
        self.targets: Floats = np.full(shape, np.nan)
        """The weight that the limits left of it."""
        self.reasons: NDArray[np.uint8] = np.zeros(shape, dtype=np.uint8)
        self.reason_codes = {"": 0}

    @property
    def starting_cash(self) -> float:
        return float(self.rules.broker.cash)

    @property
    def is_margin(self) -> bool:
        return self.rules.broker.is_margin

    @property
    def has_shorted(self) -> bool:
        return self.is_margin and any(each.units_after < 0 for each in self.executions)

    @property
    def is_wiped_out(self) -> bool:
        return bool(self.liquidated_at and self.halted) and self.equity()[-1] <= 0

    @property
    def bars_traded(self) -> int:
        """How many rows of the grid it traded: all, or those up to its halt."""
        times = self.grid.times
        return int(times.searchsorted(self.halted_at, "right")) if self.halted else len(times)

    @property
    def closing_row(self) -> int:
        """The last row that counts in its result. After a halt that is the next one, which has the sales."""
        return min(self.bars_traded, len(self.grid.times) - 1)

    def up_to(self, row: int) -> Self:
        """A copy without the fills after that row."""
        earlier = copy.copy(self)
        earlier.executions = [each for each in self.executions if each.time < self.grid.times[row]]
        earlier.transfers = [each for each in self.transfers if each.time <= self.grid.times[row]]
        earlier.cash_after = [each for each in self.cash_after if each[0] <= row]
        earlier.round_trips = [each for each in self.round_trips if each.closed < self.grid.times[row]]
        return earlier

    def book(self, step: Step, row: int, cash: Decimal) -> None:
        self.executions += step.executions
        self.transfers += step.transfers
        self.round_trips += step.round_trips
        self.cash_after.append((row, float(cash)))
        if any(each.priced_by == "liquidation" for each in step.executions):
            self.liquidated_at.append(step.time - self.grid.interval)

    def note_unfilled(self, step: Step) -> None:
        self.unfilled |= {(each.symbol, each.decided_at): "expired" for each in step.expired}
        self.unfilled |= {(each.symbol, each.decided_at): "cancelled" for each in step.cancelled}

    def order_statuses(self) -> list[OrderStatus]:
        """One for each of `orders`."""
        closed = dict(self.unfilled)
        closed |= {(each.symbol, each.decided_at): "filled" for each in self.executions}
        return [closed.get((each.symbol, each.time), "pending") for each in self.orders]

    def code_of(self, reason: str) -> int:
        return self.reason_codes.setdefault(reason, len(self.reason_codes))

    def record(self, rows: slice, aims: Aims, decisions: Sequence[TradeDecision]) -> None:
        """What the strategy aimed for on those rows, and what was decided. All else was a plain hold."""
        self.wanted[rows], self.targets[rows], self.base_exposures[rows] = (
            aims.wanted,
            aims.targets,
            aims.priors,
        )
        if aims.edges_bps is not None:
            self.edges_bps[rows] = aims.edges_bps
        holds = np.where(aims.has_view, self.code_of("in_band"), self.code_of("warming_up"))
        holds = np.where(self.listings.traded[rows], holds, self.code_of("not_traded"))
        self.reasons[rows] = holds * self.grid.has_bar[rows]
        if aims.unaffordable is not None and aims.unaffordable.any():
            self.reasons[rows][aims.unaffordable] = self.code_of("below_minimum")
            self.too_small += int(aims.unaffordable.sum())
        self.orders += [each for each in decisions if each.order]
        self.too_small += sum(each.reason == "below_minimum" and not each.weight for each in decisions)
        # A stop is dated just before its bar's close, and gives way to a decision at the close.
        by_cell = {
            (each.symbol, each.time + 1 if each.trigger else each.time): each
            for each in decisions
            if each.reason not in CLOSED_WITHOUT_A_BAR
        }
        self._record_decisions([*by_cell.values()])
        if aims.tilted is not None:
            reasons = self.reasons[rows]
            reasons[aims.tilted & (reasons == self.code_of("rebalance"))] = self.code_of("tilt")

    def _record_decisions(self, decisions: Sequence[TradeDecision]) -> None:
        column_of = {symbol: column for column, symbol in enumerate(self.grid.symbols)}
        rows = self.grid.times.searchsorted([each.time for each in decisions])
        columns = np.array([column_of[each.symbol] for each in decisions], dtype=np.int64)
        self.reasons[rows, columns] = [self.code_of(each.reason) for each in decisions]
        overruled = [place for place, each in enumerate(decisions) if each.override or each.is_cut]
        self.targets[rows[overruled], columns[overruled]] = [decisions[place].target for place in overruled]

    def count(self, reason: str) -> int:
        """How many decisions gave that reason."""
        code = self.reason_codes.get(reason)
        return 0 if code is None else int(np.count_nonzero(self.reasons == code))

    def sales_for(self, reason: str) -> int:
        return sum(order.reason == reason for order in self.orders)

    def fills_by_symbol(self) -> dict[str, list[Execution]]:
        fills: dict[str, list[Execution]] = {symbol: [] for symbol in self.grid.symbols}
        for execution in self.executions:
            fills[execution.symbol].append(execution)
        return fills

    def funding_by_symbol(self) -> dict[str, list[Transfer]]:
        """Of those that had any."""
        payments = defaultdict[str, list[Transfer]](list)
        for transfer in self.transfers:
            if transfer.kind == "funding":
                payments[transfer.symbol].append(transfer)
        return dict(payments)

    def equity(self) -> Floats:
        return np.asarray(self.cash() + self.values().sum(axis=1))

    def cash(self) -> Floats:
        rows, amounts = [each[0] for each in self.cash_after], [each[1] for each in self.cash_after]
        return self._from_rows_on(rows, amounts, self.starting_cash)

    def values(self) -> Floats:
        """What each holding was worth. That of a short is negative."""
        units = []
        for own in self.fills_by_symbol().values():
            rows = self.grid.times.searchsorted([each.time for each in own], "right").tolist()
            units.append(self._from_rows_on(rows, [each.units_after for each in own], 0.0))
        return np.column_stack(units) * self.grid.closes

    def _from_rows_on(self, rows: list[int], values: list[float], before: float) -> Floats:
        return np.array([before, *values]).repeat(np.diff([0, *rows, len(self.grid.times)]))
