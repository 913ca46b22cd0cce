"""Finds the bars, and the symbols within a bar, on which a portfolio would do nothing.

A backtest need not step those. Each test is a little stricter than the rule that it stands for, so what is in
doubt is stepped.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.portfolio import risk
from remem.portfolio.portfolio import Portfolio
from remem.portfolio.rebalancing import SAME_WEIGHT
from remem.portfolio.state import Holding
from remem.settings.trading import GateSettings
from remem.times import DAY

_MARGIN = 1e-9


class Stretch(NamedTuple):
    """Bars under one listing. Each matrix has a row for each time and a column for each symbol."""

    times: Ints
    closed_at: Ints
    """The time of each symbol's latest bar, or 0 before its first."""
    closes: Floats
    lows: Floats
    """Infinite where there is no bar."""
    anchors: Floats
    """NaN where there is no bar or no view."""
    signals: Floats | None
    """A matrix for each field of a `Signal`. None if none has any trust, so that the anchors say it all."""


def anchors_of(signals: Floats, gate: GateSettings) -> Floats:
    """The gate's target before the actor's tilt. The first axis has the fields of a `Signal`."""
    base, *_, llm_stance = signals
    llm_tilt = gate.llm_say * llm_stance
    return np.asarray(np.where(llm_tilt != 0, (base + llm_tilt).clip(0, 1), base))


class Skipper:
    """For one portfolio. Its columns are `symbols`."""

    def __init__(self, portfolio: Portfolio, symbols: Sequence[str]) -> None:
        self._portfolio, self._state, self._rules = portfolio, portfolio.state, portfolio.rules
        self._symbols = symbols
        self._holdings = [portfolio.state.holdings[symbol] for symbol in symbols]
        self._follow_listing()

    def restless(self, columns: Sequence[int], targets: Sequence[float]) -> Sequence[int]:
        """Those of `columns` whose decision may be anything but a plain hold, once their bar is settled.

        `targets` has the gate's target in each column, or infinity where that is not known beforehand.
        """
        state, rules = self._state, self._rules
        if self._portfolio.listing is not self._listing:
            self._follow_listing()
        if rules.rebalances and rules.risk.max_total_exposure < 1:  # the targets are scaled together
            return columns
        holdings, share, cap, found = self._holdings, self._share, self._cap, []
        whole_share, halted = state.equity * share, state.halted
        band, narrowest, widest = rules.gate.band, rules.gate.min_band, cap / 2
        over_cap = cap + risk.DRIFT_ALLOWED / share - _MARGIN
        in_full, rebalances, unknown = rules.changes_in_full, rules.rebalances, math.inf
        for column in columns:
            holding, target = holdings[column], targets[column]
            if target == unknown or halted or holding.level is not None or _has_business(holding):
                quiet = False
            elif math.isnan(target):
                quiet = not holding.units or self._is_traded[column]
            else:
                target, value = cap if target > cap else target, holding.units * holding.price
                if in_full and holding.target_weight != target * share:
                    quiet = False
                elif not target:
                    quiet = not value or value < self._least_sale(column)
                elif rebalances:
                    exposure, width = value / whole_share, band * target
                    gap = abs(target - exposure) + _MARGIN
                    quiet = (gap < width or gap < narrowest) and gap < widest and exposure < over_cap
                else:
                    quiet = True
            if not quiet:
                found.append(column)
        return found

    def skip(self, stretch: Stretch) -> Floats:
        """Take the portfolio through the leading bars that change nothing.

        Returns the exposures that were wanted on them, before any cap.
        """
        if self._portfolio.listing is not self._listing:
            self._follow_listing()
        if any(map(_has_business, self._holdings)):
            return stretch.anchors[:0]
        values = stretch.closes * np.array([each.units for each in self._holdings])
        invested = np.add.accumulate(values, axis=1)[:, -1]  # in order, as when the holdings are marked
        equity = invested + float(self._state.cash)
        wanted, causes = self._wanted(stretch)
        causes += self._trades(stretch, values, equity, np.minimum(wanted, self._cap))
        causes += self._limits(stretch.times, equity)
        count = min(map(_first_row, causes), default=len(equity))
        if count:
            self._carry(stretch, invested[:count], equity[:count])
        return wanted[:count]

    def _follow_listing(self) -> None:
        self._listing = listing = self._portfolio.listing
        self._share, self._cap = listing.share, self._rules.cap(listing.share)
        self._is_traded = [symbol in listing.symbols for symbol in self._symbols]
        self._least_sales: dict[int, tuple[float, float]] = {}

    def _least_sale(self, column: int) -> float:
        """A holding that is worth less is certainly dust."""
        if column not in self._least_sales:
            rules = self._listing.instruments[self._symbols[column]]
            least = max(rules.step, rules.min_quantity), rules.min_notional
            self._least_sales[column] = float(least[0]) * (1 - _MARGIN), float(least[1]) * (1 - _MARGIN)
        (one_lot, least_value), units = self._least_sales[column], self._holdings[column].units
        return least_value if units and units >= one_lot else math.inf

    def _wanted(self, stretch: Stretch) -> tuple[Floats, list[Bools]]:
        """The gate's targets if no level changes, and where one might."""
        held_levels = [each.level for each in self._holdings]
        if stretch.signals is None and held_levels.count(None) == len(held_levels):
            return stretch.anchors, []
        anchors, levels = stretch.anchors, np.array(held_levels, dtype=float)
        if stretch.signals is None:
            return anchors, [~np.isnan(levels) & ~np.isnan(anchors)]
        _, level, edge_bps, trust, _ = stretch.signals
        held, prices = np.where(np.isnan(levels), anchors, levels), stretch.closes.clip(min=1e-300).T
        costs = [self._portfolio.broker.cost_bps(*each) for each in zip(self._symbols, prices, strict=True)]
        gains = np.sign(level - held) * edge_bps - self._rules.gate.hurdle * np.column_stack(costs)
        tilted = np.where(trust > 0, gains > -_MARGIN, ~np.isnan(levels)) & ~np.isnan(anchors)
        return anchors + trust * (held - anchors), [tilted]

    def _trades(self, stretch: Stretch, values: Floats, equity: Floats, targets: Floats) -> list[Bools]:
        """For each cause of a trade, where it may arise."""
        rules, holdings, causes = self._rules, self._holdings, []
        least_sales = [*map(self._least_sale, range(len(holdings)))]
        if min(least_sales) < math.inf:
            leaves = targets == 0
            if rules.risk.stop_loss:
                leaves |= stretch.lows <= [risk.stop_price(each, rules.risk) for each in holdings]
            if self._state.halted or not all(self._is_traded):
                leaves |= [bool(self._state.halted) or not traded for traded in self._is_traded]
            causes.append(leaves & (values >= least_sales))
        if rules.changes_in_full:
            before = [math.inf if each.target_weight is None else each.target_weight for each in holdings]
            causes.append(np.abs(targets * self._share - before) > SAME_WEIGHT / 2)
        if rules.rebalances:
            causes += self._out_of_band(values / (equity[:, None] * self._share), targets)
        return causes

    def _out_of_band(self, exposures: Floats, targets: Floats) -> list[Bools]:
        """Also true near a cap."""
        gate, share, cap, total_cap = (
            self._rules.gate,
            self._share,
            self._cap,
            self._rules.risk.max_total_exposure,
        )
        bands = np.minimum(np.maximum(gate.band * targets, gate.min_band), cap / 2)
        causes = [
            (np.abs(targets - exposures) > bands - _MARGIN) & (targets > 0),
            (exposures > cap + risk.DRIFT_ALLOWED / share - _MARGIN) & (targets >= 0),
        ]
        if total_cap < 1:
            wanted = np.where(np.isnan(targets), exposures, targets).sum(axis=1) * share
            invested = exposures.sum(axis=1) * share
            causes.append(np.maximum(wanted, invested - risk.DRIFT_ALLOWED) > total_cap - _MARGIN)
        return causes

    def _limits(self, times: Ints, equity: Floats) -> list[Bools]:
        """For each limit on losses, where it may be reached."""
        state, limits, causes = self._state, self._rules.risk, []
        if limits.daily_loss:
            days, before = (times - 1) // DAY, np.concatenate(([state.equity], equity))
            day_starts = np.where(days > state.day, before[days.searchsorted(days)], state.day_start_equity)
            causes.append(equity <= day_starts * (1 - limits.daily_loss + _MARGIN))
        if limits.max_drawdown and not state.halted:
            peaks = np.maximum(np.maximum.accumulate(equity), state.peak_equity)
            causes.append(equity <= peaks * (1 - limits.max_drawdown + _MARGIN))
        return causes

    def _carry(self, stretch: Stretch, invested: Floats, equity: Floats) -> None:
        """Leave the state as stepping the first `len(equity)` bars would have."""
        state, last = self._state, len(equity) - 1
        marks = zip(
            self._holdings, stretch.closes[last].tolist(), stretch.closed_at[last].tolist(), strict=True
        )
        for holding, close, closed_at in marks:
            holding.price, holding.decided_at = close, closed_at
        state.time = stretch.times.item(last)
        if (day := (state.time - 1) // DAY) > state.day:
            first = int(stretch.times.searchsorted(day * DAY, "right"))
            state.day_start_equity = equity.item(first - 1) if first else state.equity
            state.day, state.reducing = day, ""
        highs = np.maximum.accumulate(equity)
        falls = equity / np.maximum(highs, state.record_equity)
        state.max_drawdown = max(state.max_drawdown, 1 - falls.item(falls.argmin()))
        state.record_equity = max(state.record_equity, highs.item(last))
        state.peak_equity = max(state.peak_equity, highs.item(last))
        state.invested, state.equity = invested.item(last), equity.item(last)
        state.steps += len(equity)
        state.exposure_sum += float(np.add.reduce(invested / equity))


def _has_business(holding: Holding) -> bool:
    return holding.order is not None or holding.retarget or holding.stop_hit or holding.flatten


def _first_row(marks: Bools) -> int:
    """That has a mark, or else the number of rows."""
    first = int(marks.argmax())
    return first // (marks.size // len(marks)) if marks.item(first) else len(marks)
