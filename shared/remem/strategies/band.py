"""The no-trade band: a strategy that has one answers a position's present weight while that is near enough.

Weights are fractions of equity.
"""

import math
from collections.abc import Sequence

import numpy as np

from remem.market.candles import Floats
from remem.portfolio.caps import DRIFT_ALLOWED
from remem.portfolio.steps import SAME_WEIGHT
from remem.strategies.aims import Aims
from remem.strategies.context import StrategyContext


class NoTradeBand:
    def __init__(self, context: StrategyContext, *, changes_in_full: bool) -> None:
        """With `changes_in_full`, a changed target is traded all the way, and the band is only for drift."""
        self._state, self._settings = context.account.state, context.rules.gate
        self._last_targets = context.kept("targets")
        self._changes_in_full = changes_in_full

    def widths(self, targets: Floats, shares: Floats, caps: Floats) -> Floats:
        """The band's half-width at each target. It narrows under a small cap, or nothing would be bought."""
        if not self._settings.has_band:
            return np.full(targets.shape, math.inf if self._changes_in_full else 0.0)
        widths = np.maximum(self._settings.band * np.abs(targets), self._settings.min_band * shares)
        return np.asarray(np.minimum(widths, caps / 2) * (targets != 0))

    def answer(
        self, present: dict[str, float], symbols: Sequence[str], aims: Aims, row: int
    ) -> dict[str, float] | None:
        """The weights to trade to, or None if every position can stay as it is."""
        holdings, ceiling = self._state.holdings, aims.caps.item(row) + DRIFT_ALLOWED
        targets, bands = aims.targets[row].tolist(), aims.bands[row].tolist()
        changes = self._changed(symbols, targets) if self._changes_in_full else {}
        for symbol, target, band in zip(symbols, targets, bands, strict=True):
            weight, unfilled = present[symbol], holdings[symbol].wanted
            if unfilled is None and -band <= target - weight <= band and abs(weight) <= ceiling:
                continue
            if band < math.inf and not math.isnan(target) and symbol not in changes:
                in_full = unfilled == target or abs(weight) > ceiling
                changes[symbol] = target if in_full else _approach(target, weight, band)
        if not changes:
            return None
        return {**present, **self._state.unfilled(), **changes}

    def leeway(self, symbols: Sequence[str], aims: Aims, rows: slice) -> tuple[Floats, Floats]:
        """On those rows, the least and the most weight that it would leave alone. NaN is no bound."""
        targets, bands = aims.targets[rows], aims.bands[rows]
        most = np.where(
            bands < math.inf, np.minimum(targets + bands, aims.caps[rows] + DRIFT_ALLOWED), np.nan
        )
        if self._changes_in_full:
            last = [self._last_targets.get(symbol, math.inf) for symbol in symbols]
            most[np.abs(targets - last) > SAME_WEIGHT] = -math.inf
        return targets - bands, most

    def _changed(self, symbols: Sequence[str], targets: list[float]) -> dict[str, float]:
        """After a stop or another exit, the same target counts as a new one."""
        last_targets, changed = self._last_targets, {}
        for symbol, target in zip(symbols, targets, strict=True):
            if (holding := self._state.holdings[symbol]).exited:
                holding.exited = False
                last_targets.pop(symbol, None)
            if abs(target - last_targets.get(symbol, math.inf)) > SAME_WEIGHT:
                last_targets[symbol] = changed[symbol] = target
        return changed


def _approach(target: float, weight: float, band: float) -> float:
    """A rebalance stops halfway into the band, as the target is as likely to come back as to go on."""
    if abs(target - weight) <= band:
        return weight
    if (weight if target > 0 else -weight) < band / 2:  # a new position is opened in full
        return target
    return target - band / 2 if weight < target else target + band / 2
