"""Judges forecasts that were made out of sample: how good they were, and whether to trade on them."""

import numpy as np

from remem.market.candles import Floats
from remem.market.state import annual_vol, horizon_vol
from remem.market.timescale import Timescale
from remem.policy import Forecasts
from remem.policy.card import Validation
from remem.policy.gate import tilt
from remem.policy.training.samples import Samples
from remem.scoring.statistics import correlation, r_squared, t_statistic
from remem.settings.trading import GateSettings

GROSS_T, NET_T = 3.0, 1.645
_FULL_TRUST_T = 4.0
_FEWEST_HORIZONS = 40


def validate(
    samples: Samples, forecasts: Forecasts, folds: int, timescale: Timescale, settings: GateSettings
) -> Validation:
    trailing = np.log(annual_vol(samples.states))
    realised = trailing + samples.log_vol_ratio
    unit = horizon_vol(samples.states, timescale)
    gross, costs = tilt_results(samples, forecasts, settings)
    blocks = samples.times // timescale.horizon
    return Validation(
        folds=folds,
        horizons=samples.horizons(timescale.horizon),
        return_correlation=round(correlation(forecasts.edge_bps / unit, samples.return_z), 4),
        volatility_r2=round(r_squared(realised, np.log(forecasts.annual_vol)), 4),
        trailing_volatility_r2=round(r_squared(realised, trailing), 4),
        gross_t=round(t_statistic(gross / unit, blocks), 2),
        net_t=round(t_statistic((gross - costs) / unit, blocks), 2),
    )


def trust_earned(validation: Validation) -> float:
    """Nothing unless the tilt's timing is significant before and after costs. Then from a half to all."""
    if validation.horizons < _FEWEST_HORIZONS or validation.gross_t < GROSS_T or validation.net_t < NET_T:
        return 0.0
    return round(min(1.0, 0.5 + 0.5 * (validation.gross_t - GROSS_T) / (_FULL_TRUST_T - GROSS_T)), 2)


def tilt_results(samples: Samples, forecasts: Forecasts, settings: GateSettings) -> tuple[Floats, Floats]:
    """By sample: what the gated tilt earned by its timing, and what it paid.

    The tilt is measured from its own mean, so that being long in a rising market earns nothing.
    """
    gross, costs = np.zeros(len(samples)), np.zeros(len(samples))
    for symbol in np.unique(samples.symbol):
        rows = np.flatnonzero(samples.symbol == symbol)
        priors, hurdles_bps = forecasts.prior[rows], settings.hurdle * samples.cost_bps[rows]
        gated = tilt(priors, forecasts.level[rows], forecasts.edge_bps[rows], hurdles_bps)
        tilts, traded = gated.targets(priors, trust=1.0) - priors, np.abs(gated.changes) * gated.passed
        gross[rows] = (tilts - tilts.mean()) * samples.step_return[rows]
        costs[rows] = traded * samples.cost_bps[rows] / 1e4
    return gross, costs
