"""Markets of several coins, with a known effect on how they rank."""

import numpy as np

from remem.market.panel import Rounds
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import band_of
from remem.times import HOUR
from tests.support.markets import START, from_closes


def coins(count=10, hours=1_200, seed=0, effect=lambda last: 0 * last):
    """Hourly bars. Each round's mean move is `effect` of the last round's own move, both in deviations."""
    random, last, moves = np.random.default_rng(seed), np.zeros(count), []
    for _ in range(hours // 4):
        own = random.normal(size=(4, count)) + effect(last) / 2
        moves.append(own + random.normal(size=(4, 1)))
        last = own.sum(axis=0) / 2
    closes = 100 * np.exp(np.cumsum(np.concatenate(moves) * 0.005, axis=0))
    return [from_closes(each.round(4), f"C{coin:02}USDT", HOUR) for coin, each in enumerate(closes.T)]


def rounds_with(returns):
    """Rounds of four hours in which every coin has a volatility of 1."""
    count, width = np.shape(returns)
    rounds = Rounds.empty(
        4 * HOUR, [f"C{coin:02}" for coin in range(width)], START + 4 * HOUR * np.arange(count)
    )
    rounds.returns[:], rounds.volatilities[:] = returns, 1
    return rounds


def planted(skill, count, seed, coins=20):
    """The scorecard of forecasts that correlate so much with returns of pure noise."""
    random = np.random.default_rng(seed)
    rounds = rounds_with(random.normal(size=(count, coins)) / 100)
    return Scorecard.of(
        rounds, skill * rounds.returns * 100 + np.sqrt(1 - skill**2) * random.normal(size=(count, coins))
    )


def lows(card, entrants):
    """The low end of its interval after each round."""
    return np.array(band_of("", card, 4 * HOUR, entrants, len(card.times)).lows)
