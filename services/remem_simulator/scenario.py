"""Chooses what to simulate, and where its history ends and its trading starts."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles, Ints, require_one_interval
from remem.market.daily import as_days, daily_bars
from remem.market.funding import Funding
from remem.market.timescale import Timescale
from remem.times import DAY, iso
from remem_simulator.planted import planted_coins
from remem_simulator.synthetic import START, SYMBOLS, synthetic_funding, synthetic_market
from remem_simulator.synthetic_history import synthetic_history

Source = Literal["replay", "synthetic"]

Period = tuple[int, int]

SYNTHETIC_DAYS = 90
SYNTHETIC_YEARS = 4
SYNTHETIC_PLANTED = 20
SYNTHETIC_LIVE_FROM = START + 30 * DAY
_HISTORY_SHARE = 2 / 3
_MOST_SYNTHETIC_BARS = 30_000_000


class Scenario(NamedTuple):
    market: list[Candles]
    live_from: int
    source: Source = "replay"
    history: Sequence[Candles] = ()
    """Daily bars of any symbol and date. The other days are made from `market`."""
    whole: Sequence[Candles] = ()
    """The files that `market` was cut from. The forecast trial reads them back to their start."""
    planted: Sequence[Candles] = ()
    """Made-up coins, which only the forecast trial sees."""
    funding: Mapping[str, Funding] | None = None
    """The settlements on record, as a backtest takes them. None: it is a spot market."""
    trial_head_start: int = 0
    """How long before the trading the forecast trial begins."""

    def as_perpetuals(self, funding: Mapping[str, Funding], seed: int = 0) -> Self:
        """A synthetic market makes its own funding."""
        if self.source == "synthetic" and not funding:
            funding = {candles.symbol: synthetic_funding(seed, candles) for candles in self.market}
        return self._replace(funding=funding)

    def lacking_funding(self) -> list[str]:
        """The symbols with days of trading for which none is on record."""
        return [
            candles.symbol
            for candles in self.market
            if len(self.recorded_funding(candles.symbol).unrecorded(candles.between(self.live_from)))
        ]

    def recorded_funding(self, symbol: str) -> Funding:
        return (self.funding or {}).get(symbol) or Funding.from_rows(symbol)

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
    history: Sequence[Candles] = (),
    years: float = 0,
    watch: Sequence[str] = (),
    planted: int = 0,
) -> Scenario:
    """A replay of `files`, with `history` as daily bars.

    Without files: a synthetic market of `days` and `symbols`, after `years` of daily bars, and beside it
    `planted` made-up coins for the forecast trial.
    The symbols of `watch` are served too, and have no say in the period.
    """
    if files:
        return _replay(files, as_days(history), live_from, watch)
    if history:
        raise UserError("The synthetic market makes its own history. Give --data too, or drop --history.")
    market = _synthetic(seed, days, list(dict.fromkeys([*symbols, *watch])))
    period = (START, int(market[0].known_at[-1]))
    if live_from is None:
        live_from = min(_usual_split(period, market[0].interval), SYNTHETIC_LIVE_FROM)
    live_from = _within(period, live_from, market[0].interval)
    days_before = synthetic_history(seed, market, years) if years else []
    made_up = planted_coins(seed, market[0], planted) if planted else []
    return Scenario(market, live_from, "synthetic", days_before, planted=made_up)


def _replay(
    files: Sequence[Candles], history: Sequence[Candles], live_from: int | None, watch: Sequence[str]
) -> Scenario:
    """It starts with the period that all traded files share, unless `live_from` lies outside that.

    It goes on while any symbol has bars, so symbols may list late, end early and come back.
    """
    require_one_interval(files)
    traded = [candles for candles in files if candles.symbol not in watch] or files
    interval, shared = files[0].interval, _shared_period(traded)
    if live_from is None:
        if shared is None:
            raise UserError(
                f"The files share no period ({_spans(traded)}). "
                "Give files that overlap in time, or say where trading starts with --live-from."
            )
        live_from = _usual_split(shared, interval)
    covered = _stretches(np.unique(np.concatenate([candles.open_time for candles in traded])), interval)
    start, end = next((period for period in covered if live_from < period[1]), covered[-1])
    if shared and shared[0] < live_from < shared[1]:
        start = shared[0]
    live_from = _within((start, end), live_from, interval)
    market = [part for candles in files if (part := candles.between(start, end))]
    if missing := sorted({*watch} - {candles.symbol for candles in market}):
        raise UserError(
            f"market.watch names {', '.join(missing)}, and --data has no bars of it from {iso(start)} to "
            f"{iso(end)}. Add its candles, or take it out of market.watch."
        )
    older = [candles for candles in files if candles.open_time[0] < start]
    return Scenario(market, live_from, "replay", list(daily_bars(older, history).values()), whole=files)


def _usual_split(period: Period, interval: int) -> int:
    start, end = period
    return Timescale(interval).boundary(start + int((end - start) * _HISTORY_SHARE))


def _within(period: Period, live_from: int, interval: int) -> int:
    start, end = period
    live_from -= live_from % interval
    if not start < live_from < end:
        raise UserError(
            f"The market runs from {iso(start)} to {iso(end)}, which leaves no room for both history and "
            f"trading from {iso(live_from)}. Give more data, or a --live-from within it."
        )
    return live_from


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


def _shared_period(files: Sequence[Candles]) -> Period | None:
    """The longest in which every symbol has bars."""
    periods = _stretches(files[0].open_time, files[0].interval)
    for candles in files[1:]:
        own = _stretches(candles.open_time, candles.interval)
        overlaps = ((max(a, c), min(b, d)) for a, b in periods for c, d in own)
        periods = [(start, end) for start, end in overlaps if start < end]
    longest = max(periods, key=lambda period: period[1] - period[0], default=None)
    return longest if longest and all(candles.between(*longest) for candles in files) else None


def _stretches(opens: Ints, interval: int) -> list[Period]:
    """Separated by holes longer than the market state's lookback, as between two files."""
    closes = opens + interval
    breaks = opens[1:] - closes[:-1] > Timescale(interval).lookback
    starts = [int(opens[0]), *opens[1:][breaks].tolist()]
    ends = [*closes[:-1][breaks].tolist(), int(closes[-1])]
    return list(zip(starts, ends, strict=True))


def _spans(files: Sequence[Candles]) -> str:
    return "; ".join(f"{c.symbol} {iso(c.open_time[0])[:10]} to {iso(c.open_time[-1])[:10]}" for c in files)
