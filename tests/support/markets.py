"""Small made-up markets."""

import numpy as np
import polars as pl

from remem.market.candles import COLUMNS, Candles
from remem.times import DAY, MINUTE, parse_time
from remem_simulator import Scenario, Simulator, prepare

START = parse_time("2024-01-01")


def from_closes(closes, symbol="BTCUSDT", interval=MINUTE, start=START, volume=None):
    closes = np.asarray(closes, dtype=float)
    opens = np.concatenate([closes[:1], closes[:-1]])
    times = start + interval * np.arange(len(closes))
    volume = np.ones(len(closes)) if volume is None else volume
    return Candles(
        symbol, interval, times, opens, np.maximum(opens, closes), np.minimum(opens, closes), closes, volume
    )


def random_walk(bars, seed=0, symbol="BTCUSDT", interval=MINUTE, start=START, price=40_000.0):
    rng = np.random.default_rng(seed)
    returns = rng.normal(0, 6e-4 * np.sqrt(interval / MINUTE), bars)
    closes = (price * np.exp(np.cumsum(returns))).round(2)
    return from_closes(closes, symbol, interval, start, rng.gamma(2, 10, bars).round(3))


def scenario(hours, history_days=4, seed=0, symbols=("BTCUSDT", "ETHUSDT"), years=0):
    """A synthetic market with that much history, and that many hours to trade."""
    live_from, days = START + history_days * DAY, history_days + hours / 24
    return prepare(None, seed, live_from=live_from, days=days, symbols=symbols, years=years)


def simulator_of(market, speed=None, **options):
    return Simulator(market._replace(source="synthetic"), speed, **options)


def frame_of(candles):
    return pl.DataFrame({name: getattr(candles, name) for name in COLUMNS})


def write_market(folder, market):
    folder.mkdir(exist_ok=True)
    for candles in market:
        frame_of(candles).write_csv(folder / f"{candles.symbol}.csv")
    return folder


def whole_number_market(hours):
    """Five days of 15-minute bars as history, the same on every machine and in every release of numpy."""
    closes, seed = [4_000_000], 1
    for _ in range(5 * 96 + hours * 4 - 1):
        seed = seed * 48_271 % 2_147_483_647
        closes.append(closes[-1] + seed % 40_001 - 20_000)
    return Scenario([from_closes(np.array(closes) / 100, interval=15 * MINUTE)], START + 5 * DAY, "synthetic")
