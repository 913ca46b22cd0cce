"""The statistics behind validation and evaluation. Each float is 0 where it has nothing to go on."""

import math
from statistics import NormalDist

import numpy as np

from remem.market.candles import Floats, Ints

_NORMAL = NormalDist()


def ratio_or_none(top: float, bottom: float) -> float | None:
    """For a figure that is shown, where 0 would be a verdict."""
    return float(top / bottom) if bottom > 1e-12 else None


def ratio(top: float, bottom: float) -> float:
    return ratio_or_none(top, bottom) or 0.0


def correlation(first: Floats, second: Floats) -> float:
    return ratio(np.mean((first - first.mean()) * (second - second.mean())), first.std() * second.std())


def r_squared(actual: Floats, forecast: Floats) -> float:
    return ratio(actual.var() - np.mean((actual - forecast) ** 2), actual.var())


def t_statistic(values: Floats, blocks: Ints) -> float:
    """Of the mean. Values in one block, such as symbols at one time, count as a single observation."""
    sums = np.bincount(np.unique(blocks, return_inverse=True)[1], values)
    return ratio(sums.mean() * math.sqrt(len(sums) - 1), sums.std())


def overlapping_t_statistic(values: Floats, blocks: Ints) -> float:
    """The same where each value reaches one block's length ahead, so that neighbouring blocks share luck.

    Their covariance is added to the variance (Hansen and Hodrick, 1980), but never taken from it.
    """
    numbers, which = np.unique(blocks, return_inverse=True)
    sums = np.bincount(which, values)
    deviations = sums - sums.mean()
    shared = (deviations[1:] * deviations[:-1])[np.diff(numbers) == 1].sum()
    variance = (deviations @ deviations + 2 * max(shared, 0)) / len(sums)
    return ratio(sums.mean() * math.sqrt(len(sums) - 1), math.sqrt(variance))


def sharpe(returns: Floats, periods_a_year: float) -> float:
    return ratio(returns.mean(), returns.std()) * math.sqrt(periods_a_year)


def drawdowns(equity: Floats) -> Floats:
    """The fall from the peak so far at each point, for equity that started at 1."""
    return np.asarray(1 - equity / np.maximum.accumulate(np.maximum(equity, 1)))


def deflated_sharpe(returns: Floats, trials: int) -> float:
    """The chance that the true Sharpe ratio is above zero, given that the best of `trials` was picked.

    After Bailey and López de Prado, with the trials' spread taken to be that of luck alone.
    """
    if not returns.std():
        return 0.0
    observed = ratio(returns.mean(), returns.std())
    scores = (returns - returns.mean()) / returns.std()
    skewness, kurtosis = np.mean(scores**3), np.mean(scores**4)
    variance = 1 - skewness * observed + (kurtosis - 1) / 4 * observed**2
    above_luck = observed * math.sqrt(len(returns) - 1) - expected_best_of(trials)
    return _NORMAL.cdf(ratio(above_luck, math.sqrt(max(variance, 0))))


def expected_best_of(trials: int) -> float:
    """About the mean of the greatest of so many standard normal draws."""
    if trials <= 1:
        return 0.0
    lower, upper = _NORMAL.inv_cdf(1 - 1 / trials), _NORMAL.inv_cdf(1 - 1 / (trials * math.e))
    return float((1 - np.euler_gamma) * lower + np.euler_gamma * upper)
