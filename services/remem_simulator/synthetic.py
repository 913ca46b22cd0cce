"""A seeded market with volatility clusters, regimes and a daily rhythm. It has no edge planted in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.market.funding import BASE_RATE, Funding
from remem.times import DAY, HOUR, MINUTE, YEAR, parse_time

START = parse_time("2024-01-01")


class Coin(NamedTuple):
    price: float
    decimals: int
    annual_vol: float
    daily_turnover: float


_COINS = {
    "BTCUSDT": Coin(42_000, 2, 0.45, 1.5e9),
    "ETHUSDT": Coin(2_300, 2, 0.60, 8e8),
    "BNBUSDT": Coin(310, 1, 0.55, 2e8),
    "SOLUSDT": Coin(100, 2, 0.90, 5e8),
    "PEPEUSDT": Coin(0.0000088, 8, 1.30, 2e8),
}
SYMBOLS = tuple(_COINS)
_CONTRACTS = {"1000PEPEUSDT": Coin(0.0088, 7, 1.30, 2e8)}
PERPETUALS = (*SYMBOLS[:-1], *_CONTRACTS)

MARKET_SHARE = 0.6
"""How much of each coin's variance all coins share."""
_REGIME_DAYS = 4
_REGIME_VOLS = (0.65, 1.0, 1.7)
_REGIME_ODDS = (0.4, 0.4, 0.2)
_TAIL_DEGREES = 6


def symbol_names(count: int, defaults: Sequence[str] = SYMBOLS) -> list[str]:
    """The five default symbols, then made-up ones."""
    return [*defaults, *(f"SIM{number:03}USDT" for number in range(len(defaults) + 1, count + 1))][:count]


def synthetic_market(
    seed: int, days: float, symbols: Sequence[str] = SYMBOLS, *, interval: int = MINUTE, start: int = START
) -> list[Candles]:
    """A symbol's candles depend on the seed, the length and its name, and not on the other symbols."""
    times = start + interval * np.arange(round(days * DAY / interval), dtype=np.int64)
    shocks, activity = common_moves(seed, times, interval)
    market = []
    for symbol in symbols:
        own = np.random.default_rng([seed, 1, *symbol.encode()])
        coin = coin_of(symbol, own)
        busy = activity * _clusters(own, len(times), interval, 0.2)
        mixed = np.sqrt(MARKET_SHARE) * shocks + np.sqrt(1 - MARKET_SHARE) * fat_tailed(own, len(times))
        market.append(Candles(symbol, interval, times, *price_columns(own, coin, interval, busy, mixed)))
    return market


def synthetic_funding(seed: int, candles: Candles) -> Funding:
    """Every eight hours a rate that wanders about the base rate, and tells nothing of the prices."""
    times = Funding.from_rows(candles.symbol).unrecorded(candles)
    noise = np.random.default_rng([seed, 6, *candles.symbol.encode()]).standard_normal(len(times))
    wander = np.convolve(noise, 0.8 ** np.arange(20))[: len(times)]
    return Funding(candles.symbol, times, (BASE_RATE * (1 + 0.7 * wander)).round(8), np.zeros(len(times)))


def common_moves(seed: int, times: Ints, interval: int, stream: int = 0) -> tuple[Floats, Floats]:
    """For the bars that open then: the shocks that all coins share, and a multiple of their volatility."""
    common, count = np.random.default_rng([seed, stream]), len(times)
    shocks = fat_tailed(common, count)
    rhythm = 1 + 0.25 * np.cos((times - 15 * HOUR) % DAY * (2 * np.pi / DAY))
    return shocks, _regimes(common, count, interval) * _clusters(common, count, interval, 0.35) * rhythm


def coin_of(symbol: str, random: np.random.Generator) -> Coin:
    known = (_COINS | _CONTRACTS).get(symbol)
    return known or Coin(round(random.uniform(5, 50), 3), 3, random.uniform(0.6, 1.2), 2e7)


def fat_tailed(random: np.random.Generator, count: int) -> Floats:
    """Shocks with a variance of one."""
    return random.standard_t(_TAIL_DEGREES, count) * float(np.sqrt(1 - 2 / _TAIL_DEGREES))


def _regimes(random: np.random.Generator, count: int, interval: int) -> Floats:
    spell = np.cumsum(random.random(count) < interval / (_REGIME_DAYS * DAY))
    return np.asarray(random.choice(_REGIME_VOLS, spell[-1] + 1, p=_REGIME_ODDS)[spell])


def _clusters(random: np.random.Generator, count: int, interval: int, deviation: float) -> Floats:
    """A multiplier whose log is an AR(1) process with a time constant of six hours."""
    kernel = np.exp(-np.arange(0, 36 * HOUR, interval) / (6 * HOUR))
    noise = random.standard_normal(count + len(kernel))
    size = 1 << len(noise).bit_length()
    smooth = np.fft.irfft(np.fft.rfft(noise, size) * np.fft.rfft(kernel / np.linalg.norm(kernel), size))
    return np.exp(deviation * smooth[len(kernel) : len(noise)] - deviation**2)


def price_columns(
    random: np.random.Generator, coin: Coin, interval: int, busy: Floats, shocks: Floats
) -> list[Floats]:
    vol = coin.annual_vol * np.sqrt(interval / YEAR) * busy
    returns = vol * shocks
    path = np.log(coin.price) + np.concatenate([[0], np.cumsum(returns)])
    # The extremes of a Brownian bridge from each open to its close.
    reach = np.sqrt(returns**2 + 2 * vol**2 * random.exponential(size=(2, len(vol))))
    high, low = path[:-1] + (returns + reach[0]) / 2, path[:-1] + (returns - reach[1]) / 2
    prices = np.exp([path[:-1], high, low, path[1:]]).round(coin.decimals).clip(10.0**-coin.decimals)
    prices[1], prices[2] = prices.max(axis=0), prices.min(axis=0)
    turnover = coin.daily_turnover * interval / DAY * busy * (0.5 + 0.6 * np.abs(shocks))
    volume = turnover * random.lognormal(-0.08, 0.4, len(vol)) / prices[3]
    return [*prices, volume.round(0 if coin.price < 1 else 3)]
