"""A universe by rule: the most traded pairs, chosen from the daily bars known at the time."""

from collections.abc import Collection, Mapping

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.tokenised_shares import is_named_as_a_share
from remem.symbols import DOLLAR_SIZED, split_symbol
from remem.times import DAY, YEAR

LOOKBACK = 60 * DAY
"""A pair must be this old, and no older bar bears on the choice."""
_TURNOVER_DAYS = 30
_FEWEST_BARS = 40
_PEGGED_VOLATILITY = 0.10
"""A year's, against the quote. Bitcoin's quietest two months up to 2025 had 0.26."""
_COPY_CORRELATION = 0.985
_LEVERAGED = ("UP", "DOWN", "BULL", "BEAR")
_PEGGED = frozenset(
    (
        *DOLLAR_SIZED,
        *("AEUR", "BFUSD", "EURI", "FRAX", "GUSD", "PAX", "PYUSD", "RLUSD", "SUSD", "USD1", "USDD"),
        *("USDE", "USDP", "USDS", "USDSB", "UST", "XUSD"),
        *("PAXG", "XAUT"),
        *("BETH", "BNSOL", "STETH", "WBETH", "WBTC", "WETH"),
    )
)
"""Stablecoins and currencies, gold, and wrapped or staked coins."""


def most_traded(daily: Mapping[str, Candles], size: int, at: int) -> list[str]:
    """Up to `size` pairs, by median quote turnover in the 30 days before `at`, the most traded first.

    It reads only bars that had closed by `at`. The pairs must share a quote asset.
    """
    end = at // DAY * DAY
    recent = {
        symbol: candles.between(end - LOOKBACK, end)
        for symbol, candles in daily.items()
        if len(candles) and candles.open_time[0] <= end - LOOKBACK and not is_derived(symbol, daily)
    }
    last_day = max((candles.open_time[-1] for candles in recent.values() if len(candles)), default=0)
    listed = [c for c in recent.values() if len(c) >= _FEWEST_BARS and c.open_time[-1] == last_day]
    chosen: list[Candles] = []
    for candles in sorted(listed, key=lambda candles: (-_turnover(candles, end), candles.symbol)):
        if len(chosen) == size:
            break
        if not _is_pegged(candles) and not any(_copies(candles, other) for other in chosen):
            chosen.append(candles)
    return [candles.symbol for candles in chosen]


def monthly_universe(daily: Mapping[str, Candles], size: int) -> list[tuple[int, frozenset[str]]]:
    """Each month's first midnight, with the pairs chosen then. The first months may have none."""
    spans = [(candles.open_time[0], candles.known_at[-1]) for candles in daily.values() if len(candles)]
    if not spans:
        return []
    first, last = np.array([np.min(spans), np.max(spans)], "datetime64[ms]").astype("datetime64[M]")
    midnights = np.arange(first, last + 1).astype("datetime64[ms]").astype(np.int64).tolist()
    return [(midnight, frozenset(most_traded(daily, size, midnight))) for midnight in midnights]


def is_derived(symbol: str, others: Collection[str]) -> bool:
    """Whether its name marks it as pegged, wrapped, a share, or a leveraged token on one of `others`."""
    base, quote = split_symbol(symbol)
    underlyings = (base.removesuffix(suffix) for suffix in _LEVERAGED if base.endswith(suffix))
    is_leveraged = any(not name or name + quote in others for name in underlyings)
    return base in _PEGGED or is_leveraged or is_named_as_a_share(symbol)


def _turnover(candles: Candles, end: int) -> float:
    """The median, so that one day's frenzy does not carry a coin in."""
    month = candles.between(end - _TURNOVER_DAYS * DAY)
    return float(np.median(month.volume * month.close))


def _is_pegged(candles: Candles) -> bool:
    return bool(np.diff(np.log(candles.close)).std() * np.sqrt(YEAR / DAY) < _PEGGED_VOLATILITY)


def _copies(candles: Candles, other: Candles) -> bool:
    """Whether it moves as `other` does, or exactly against it: a wrapper or a leveraged token."""
    _, ours, theirs = np.intersect1d(candles.open_time, other.open_time, return_indices=True)
    correlation = np.corrcoef(_return_ranks(candles.close[ours]), _return_ranks(other.close[theirs]))[0, 1]
    return bool(abs(correlation) > _COPY_CORRELATION)


def _return_ranks(closes: Floats) -> Floats:
    """Ranks, since one crash that takes every coin down would make all their returns look alike."""
    return np.diff(np.log(closes)).argsort().argsort().astype(np.float64)
