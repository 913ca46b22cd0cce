"""Markets with a known edge planted in them, and the best that can be made of the trending one."""

import numpy as np

from remem.debate.speakers import Speaker, Speech
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, MINUTE
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.replay import HistoricalReplay
from tests.support.markets import from_closes

MINUTE_VOL = 6e-4
DRIFT = 0.08 * MINUTE_VOL
DRIFT_MINUTES = 360
COST = 11e-4


def autoregression(rng, count, minutes, deviation):
    keep = np.exp(-1 / minutes)
    shocks = (rng.normal(size=count) * deviation * np.sqrt(1 - keep**2)).tolist()
    values, value = [], rng.normal() * deviation
    for shock in shocks:
        values.append(value := keep * value + shock)
    return np.array(values)


def planted(kind, days, seed, symbol="BTCUSDT"):
    """Minute candles of a "trend", "reverting" or "none" market, and each minute's true volatility."""
    rng = np.random.default_rng(seed)
    count = round(days * DAY / MINUTE)
    vol = MINUTE_VOL * np.exp(autoregression(rng, count, 720, 0.35) - 0.35**2)
    returns = vol * rng.normal(size=count)
    volume = (vol / MINUTE_VOL * rng.gamma(4, 2.5, count)).round(3)
    if kind == "trend":
        returns += autoregression(rng, count, DRIFT_MINUTES, DRIFT)
    log_price = np.cumsum(returns)
    if kind == "reverting":  # half of a minute's variance is a mispricing that fades over three hours
        mispricing = autoregression(rng, count, 180, MINUTE_VOL * np.sqrt(180 / 2))
        log_price = log_price + mispricing
    return from_closes((40_000 * np.exp(log_price)).round(2), symbol, volume=volume), vol


def kalman_log_return(candles, vol, first):
    """What a filter that knows the true parameters nets from bar `first`, fully in or out."""
    returns = np.log(candles.close / candles.open).tolist()
    keep = np.exp(-1 / DRIFT_MINUTES)
    drift, variance, position, net = 0.0, DRIFT**2, 0, 0.0
    for bar, (move, noise) in enumerate(zip(returns, (vol**2).tolist(), strict=True)):
        net += position * move
        gain = variance / (variance + noise)
        drift = keep * (drift + gain * (move - drift))
        variance = keep**2 * (1 - gain) * variance + DRIFT**2 * (1 - keep**2)
        if bar >= first and abs(drift) * DRIFT_MINUTES > 2 * COST and (drift > 0) != position:
            position, net = 1 - position, net - COST
    return net


class Advisor(Speaker):
    """Stands in for a language model. Its stance has that correlation with the next four hours' return."""

    def __init__(self, candles, correlation, seed):
        ahead = np.log(np.append(candles.close[240:], np.full(240, candles.close[-1])) / candles.close)
        noise = np.random.default_rng([seed, 1]).normal(size=len(ahead))
        self._stances = 0.4 * (correlation * ahead / ahead.std() + np.sqrt(1 - correlation**2) * noise)
        self._known_at = candles.known_at

    def name_for(self, character):
        return "advisor"

    def can_afford(self, turns):
        return True

    async def speak(self, turn):
        stance = float(self._stances[self._known_at.searchsorted(turn.time)])
        action = "significantly_increase" if stance > 0 else "significantly_decrease"
        return Speech(
            [turn.opinion(case.topic.symbol, action, min(abs(stance), 1), "") for case in turn.cases]
        )


def planted_backtest(candles, cut, speaker=None, policy=None):
    """With the default settings, but free to go fully in, as the filter is."""
    settings = with_overrides(Settings(), {"risk.max_symbol_exposure": 1, "embedding.provider": "hashing"})
    policy = policy or train([candles.between(end=cut)], HistoricalReplay(settings, speaker=speaker))
    return Backtest(settings, policy=policy, start=cut, speaker=speaker).run([candles])
