"""Daily markets for sweeps, with and without an edge, and a strategy with two parameters to sweep."""

import numpy as np

from remem.strategies import Strategy
from remem.strategies.signals import Signals, SignalStrategy
from remem.times import DAY, parse_time
from tests.support.markets import frame_of, from_closes

DAILY_VOL = 0.03
ECHO_DAYS = 20
HUNDRED = {"days": [2, 3, 5, 10, 15, 20, 30, 50, 80, 120], "skip": [0, 1, 2, 3, 5, 10, 20, 30, 45, 60]}

MOMENTUM_FILE = """
from remem.strategies import Strategy

class Momentum(Strategy):
    days: int = 20
    weight: float = 0.4

    def targets(self, market, portfolio):
        if self.days == 13:
            raise ValueError("unlucky")
        closes = {symbol: market.bars(symbol).close for symbol in market.symbols}
        return {s: self.weight for s, c in closes.items() if len(c) > self.days and c[-1] > c[-1 - self.days]}
"""


class Momentum(SignalStrategy):
    """In while the price rose over the `days` that ended `skip` days ago."""

    _changes_in_full = True

    days: int = 20
    skip: int = 0

    def signals(self, context, symbol, rows):
        closes, ends = context.data.candles(symbol).close, np.arange(rows.start, rows.stop) - self.skip
        rose = closes[ends.clip(0)] > closes[(ends - self.days).clip(0)]
        return Signals(np.where(ends >= self.days, rose, np.nan))


def daily_market(seed, days=1_000, echo=0.0, symbols=("BTCUSDT",)):
    """Frames by symbol. Each day drifts by `echo` deviations the way that the last `ECHO_DAYS` went."""
    random, frames = np.random.default_rng(seed), {}
    for symbol in symbols:
        returns = random.normal(-(DAILY_VOL**2) / 2, DAILY_VOL, days)
        for day in range(ECHO_DAYS, days if echo else 0):
            returns[day] += echo * DAILY_VOL * np.sign(returns[day - ECHO_DAYS : day].sum())
        closes = 1_000 * np.exp(np.cumsum(returns))
        frames[symbol] = frame_of(from_closes(closes.round(6), symbol, DAY, parse_time("2015-01-01")))
    return frames


def write_frames(folder, frames):
    folder.mkdir(exist_ok=True)
    for symbol, frame in frames.items():
        frame.write_csv(folder / f"{symbol}.csv")
    return folder


def scripted(answers):
    """A strategy that gives those answers, by the number of BTC's bar."""

    class Scripted(Strategy):
        def targets(self, market, portfolio):
            return answers.get(len(market.bars("BTCUSDT").close) - 1)

    return Scripted
