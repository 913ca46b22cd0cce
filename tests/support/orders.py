"""Backtests of a few bars that are written out, and a strategy that places orders at random."""

import numpy as np

from remem.market.candles import Candles
from remem.market.funding import Funding
from remem.settings import Settings
from remem.strategies import Strategy, Target
from remem.times import HOUR, MINUTE
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START

COIN = "AUSDT"
FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
FUTURES = {"exchange.venue": "binance-futures"}
RECKLESS = FUTURES | {
    "broker.max_leverage": 100,
    "broker.maintenance_margin": 0.005,
    "broker.liquidation_fee_bps": 20,
}
FLAT = (100, 100, 100, 100)


def hours(bars, symbol=COIN):
    """Each is an open, a high, a low and a close. The first bar is `FLAT`, and comes before them."""
    rows = [(START + row * HOUR, *prices, 1) for row, prices in enumerate([FLAT, *bars])]
    return Candles.from_rows(symbol, HOUR, rows)


def traded(answers, bars, values=FREE, shown=None, others=(), funding=()):
    """The run of a strategy that gives these answers in turn, and then None. A bare one is for COIN."""
    script = iter(answers)

    class Scripted(Strategy):
        def targets(self, market, portfolio):
            if shown is not None:
                shown.append(portfolio)
            answer = next(script, None)
            answer = answer(portfolio) if callable(answer) else answer
            return answer if answer is None or isinstance(answer, dict) else {COIN: answer}

    plan = Backtest(Settings(), Scripted, funding={each.symbol: each for each in funding}).changed(values)
    return plan.simulate(plan.prepare([hours(bars), *others]))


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


def random_funding(seed, candles):
    """Settlements on no grid: on the hour, and now and then within one."""
    random = np.random.default_rng([seed, ord(candles.symbol[0]), 1])
    times = START + np.cumsum(random.choice([30 * MINUTE, HOUR, 4 * HOUR, 8 * HOUR], 100))
    rows = [(time, round(random.normal(0, 0.001), 6), 0) for time in times.tolist()]
    return Funding.from_rows(candles.symbol, rows).completed_by(candles)


class RandomOrders(Strategy):
    """Any lawful mix of weights, limits and exits. It writes down each portfolio that it is shown."""

    seed: int = 0
    silence: float = 0.8

    def targets(self, market, portfolio):
        self.shown = hash((getattr(self, "shown", 0), market.time, repr(portfolio)))
        random = np.random.default_rng([self.seed, market.time])
        if random.random() < self.silence:
            return None
        if random.random() < 0.5 and not portfolio.orders and sum(map(abs, portfolio.targets.values())) <= 1:
            return portfolio.targets
        if random.random() < 0.4:
            return {**portfolio.weights, **portfolio.orders}
        return {symbol: self._target(market, portfolio, symbol, random) for symbol in market.symbols}

    def _target(self, market, portfolio, symbol, random):
        price = market.bars(symbol).close[-1]
        limit, stop, take_profit, trail = (random.uniform(0.002, 0.04, 4) * (random.random(4) < 0.5)).tolist()
        limit = limit and price * (1 + limit * random.choice([-1, 1]))
        size = random.choice([0, 0.0006, 0.3, 1]) * portfolio.max_leverage / len(market.symbols)
        held = portfolio.weights[symbol]
        sign = random.choice([-1, 1]) if portfolio.can_short and size else -1 if held < 0 else 1
        entry = (min if sign > 0 else max)(price, limit or price)
        return Target(
            sign * size,
            stop=entry * (1 - sign * stop) if stop else None,
            take_profit=price * (1 + sign * take_profit) if take_profit else None,
            trail=trail or None,
            limit=limit or None,
        )
