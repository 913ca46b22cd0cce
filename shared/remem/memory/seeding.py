"""Turns someone's trading records into notes, as TradingGPT does with a fund's."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from remem.contracts.memory import Note
from remem.market.frame import FeatureFrame
from remem.times import DAY, interval_name

Trade = tuple[int, str, str, float]
"""Time, symbol, "buy" or "sell", and size, as in `remem.files.TradeRecord`."""


def trade_notes(
    trades: Iterable[Trade], frames: Sequence[FeatureFrame] = (), source: str = "trades"
) -> list[Note]:
    """A note on each symbol's net trade of a day, known when that day ends.

    With `frames`, other symbols are left out, and a second note tells how each trade turned out once the
    horizon has passed. The texts name no symbol, date or price.
    """
    by_symbol: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for time, symbol, side, size in trades:
        by_symbol[symbol][(time // DAY + 1) * DAY] += size if side == "buy" else -size
    frame_of = {frame.symbol: frame for frame in frames}
    notes = []
    for symbol in sorted(by_symbol.keys() & frame_of.keys() if frames else by_symbol):
        days = {end: size for end, size in sorted(by_symbol[symbol].items()) if size}
        told = [(end, f"{_describe_trade(size)}.") for end, size in days.items()]
        told += _outcomes(days, frame_of[symbol]) if frames else []
        notes += [
            Note(kind="trade", layer="middle", text=text, known_at=known_at, symbols=[symbol], source=source)
            for known_at, text in told
        ]
    return notes


def _describe_trade(size: float) -> str:
    amount = np.format_float_positional(abs(size), precision=8, trim="-")
    return f"A trader on record {'bought' if size > 0 else 'sold'} {amount} units"


def _outcomes(days: dict[int, float], frame: FeatureFrame) -> list[tuple[int, str]]:
    """Measured from the last close of the trade's day."""
    times, horizon = frame.known_at, frame.timescale.horizon
    closes = np.searchsorted(times, list(days), "right") - 1
    trades = {
        bar: (end, size)
        for bar, (end, size) in zip(closes.tolist(), days.items(), strict=True)
        if bar >= 0 and times[bar] > end - DAY
    }
    outcomes = frame.outcomes(np.array(list(trades), dtype=np.int64))
    told = []
    for bar, log_return in zip(outcomes.index.tolist(), outcomes.log_return.tolist(), strict=True):
        end, size = trades[bar]
        verdict = "right" if size * log_return > 0 else "wrong"
        change = f"the price moved {math.expm1(log_return):+.1%} in the next {interval_name(horizon)}"
        told.append(
            (max(end, int(times[bar]) + horizon), f"{_describe_trade(size)} and was {verdict}: {change}.")
        )
    return told
