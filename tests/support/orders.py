"""Backtests of a few bars that are written out, and a strategy that places orders at random."""

import numpy as np

from remem.market.candles import Candles
from remem.settings import Settings
from remem.strategies import Strategy, Target
from remem.times import HOUR
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START

COIN = "AUSDT"
FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
FLAT = (100, 100, 100, 100)


def hours(bars, symbol=COIN):
    """Each is an open, a high, a low and a close. The first bar is `FLAT`, and comes before them."""
    rows = [(START + row * HOUR, *prices, 1) for row, prices in enumerate([FLAT, *bars])]
    return Candles.from_rows(symbol, HOUR, rows)


def traded(answers, bars, values=FREE, shown=None, others=()):
    """The run of a strategy that gives these answers in turn, and then None. A bare one is for COIN."""
    script = iter(answers)

    class Scripted(Strategy):
        def targets(self, market, portfolio):
            if shown is not None:
                shown.append(portfolio)
            answer = next(script, None)
            answer = answer(portfolio) if callable(answer) else answer
            return answer if answer is None or isinstance(answer, dict) else {COIN: answer}

    return Backtest(Settings(), Scripted).changed(values).run([hours(bars), *others]).run


def fills_of(run):
    """Each as the number of its bar, its side and its price."""
    return [((each.time - START) // HOUR, each.side, float(each.price)) for each in run.executions]


def gappy_hours(seed, bars, symbol):
    """Hours with wicks, with opens away from the last close, and with holes."""
    random = np.random.default_rng([seed, ord(symbol[0])])
    steps = random.normal(0, [0.004, 0.012], (bars, 2)) * random.choice([1, 4], (bars, 2), p=[0.95, 0.05])
    opens, closes = (100 * np.exp(np.cumsum(steps))).reshape(bars, 2).T
    wicks = np.exp(np.abs(random.normal(0, 0.006, (2, bars))))
    highs, lows = np.maximum(opens, closes) * wicks[0], np.minimum(opens, closes) / wicks[1]
    prices = (each.round(2) for each in (opens, highs, lows, closes))
    candles = Candles(symbol, HOUR, START + HOUR * np.arange(bars), *prices, np.ones(bars))
    return candles[random.random(bars) > 0.02]


class RandomOrders(Strategy):
    """Any lawful mix of weights, limits and exits. It writes down each portfolio that it is shown."""

    seed: int = 0
    silence: float = 0.8

    def targets(self, market, portfolio):
        self.shown = hash((getattr(self, "shown", 0), market.time, repr(portfolio)))
        random = np.random.default_rng([self.seed, market.time])
        if random.random() < self.silence:
            return None
        if random.random() < 0.5 and not portfolio.orders and sum(portfolio.targets.values()) <= 1:
            return portfolio.targets
        if random.random() < 0.4:
            return {**portfolio.weights, **portfolio.orders}
        return {symbol: self._target(market, symbol, random) for symbol in market.symbols}

    def _target(self, market, symbol, random):
        price = market.bars(symbol).close[-1]
        limit, stop, take_profit, trail = (random.uniform(0.002, 0.04, 4) * (random.random(4) < 0.5)).tolist()
        limit = limit and price * (1 + limit * random.choice([-1, 1]))
        return Target(
            random.choice([0, 0.0006, 0.3, 1]) / len(market.symbols),
            stop=min(price, limit or price) * (1 - stop) if stop else None,
            take_profit=price * (1 + take_profit) if take_profit else None,
            trail=trail or None,
            limit=limit or None,
        )
