"""Chooses what to simulate, and where its history ends and its trading starts."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from remem.errors import UserError
from remem.market.candles import Candles, require_one_interval
from remem.market.timescale import Timescale
from remem.times import DAY, iso
from remem_simulator.synthetic import START, SYMBOLS, synthetic_market

Source = Literal["replay", "synthetic"]

SYNTHETIC_DAYS = 90
_SYNTHETIC_HISTORY = 30 * DAY
_HISTORY_SHARE = 2 / 3
_MOST_SYNTHETIC_BARS = 30_000_000


class Scenario(NamedTuple):
    market: list[Candles]
    live_from: int
    source: Source

    @property
    def symbols(self) -> list[str]:
        return [candles.symbol for candles in self.market]

    @property
    def interval(self) -> int:
        return self.market[0].interval


def prepare(
    files: Sequence[Candles] | None,
    seed: int = 0,
    *,
    live_from: int | None = None,
    days: float = SYNTHETIC_DAYS,
    symbols: Sequence[str] = SYMBOLS,
) -> Scenario:
    """The period that `files` share or, without any, a synthetic market of `days` and `symbols`."""
    market = _shared_period(files) if files else _synthetic(seed, days, symbols)
    start = min(int(candles.open_time[0]) for candles in market)
    end = max(int(candles.known_at[-1]) for candles in market)
    scale = Timescale(market[0].interval)
    if live_from is None:
        split = scale.boundary(start + int((end - start) * _HISTORY_SHARE))
        live_from = split if files else min(split, START + _SYNTHETIC_HISTORY)
    live_from -= live_from % scale.interval
    if not start < live_from < end:
        raise UserError(
            f"The market runs from {iso(start)} to {iso(end)}, which leaves no room for both history and "
            f"trading from {iso(live_from)}. Give more data, or a --live-from within it."
        )
    return Scenario(market, live_from, "replay" if files else "synthetic")


def parse_speed(text: str) -> float | None:
    """Market seconds per wall second. None, for "max", is as fast as the bot can go."""
    if text.strip().lower() == "max":
        return None
    try:
        speed = float(text)
    except ValueError:
        speed = math.nan
    if not 0 < speed <= 1e9:
        raise UserError(f"{text!r} is not a speed. Give a number above 0 (60 is a minute a second), or max.")
    return speed


def _synthetic(seed: int, days: float, symbols: Sequence[str]) -> list[Candles]:
    if seed < 0:
        raise UserError("The seed cannot be negative. Give --seed 0 or more.")
    if not 1440 <= days * 1440 <= _MOST_SYNTHETIC_BARS / len(symbols):
        raise UserError(
            f"A synthetic market needs at least a day, and holds at most {_MOST_SYNTHETIC_BARS:,} bars. "
            "Change --days or --symbols."
        )
    return synthetic_market(seed, days, symbols)


def _shared_period(files: Sequence[Candles]) -> list[Candles]:
    require_one_interval(files)
    periods = _stretches(files[0])
    for candles in files[1:]:
        overlaps = ((max(a, c), min(b, d)) for a, b in periods for c, d in _stretches(candles))
        periods = [(start, end) for start, end in overlaps if start < end]
    if periods:
        start, end = max(periods, key=lambda period: period[1] - period[0])
        market = [candles.between(start, end) for candles in files]
        if all(market):
            return market
    spans = "; ".join(f"{c.symbol} {iso(c.open_time[0])[:10]} to {iso(c.open_time[-1])[:10]}" for c in files)
    raise UserError(f"The files share no period ({spans}). Give files that overlap in time.")


def _stretches(candles: Candles) -> list[tuple[int, int]]:
    """Separated by holes longer than the market state's lookback, as between two files."""
    breaks = candles.open_time[1:] - candles.known_at[:-1] > Timescale(candles.interval).lookback
    starts = [int(candles.open_time[0]), *candles.open_time[1:][breaks].tolist()]
    ends = [*candles.known_at[:-1][breaks].tolist(), int(candles.known_at[-1])]
    return list(zip(starts, ends, strict=True))
