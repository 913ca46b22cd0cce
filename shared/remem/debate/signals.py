"""What the rules make of market states and their precedents: one row live, and many in a backtest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, SLOW_RECALL_FEATURES
from remem.market.candles import Floats
from remem.market.slow import SLOW_FEATURES
from remem.market.state import FEATURES
from remem.settings.reasoning import RiskAttitude

_FAST_WEIGHT, _SLOW_WEIGHT = 0.5, 0.7
"""The weights of the fast and the slow signal, where there are both."""
_USUAL_TREND = 0.4

_Columns = Mapping[str, Floats]


class Readings(NamedTuple):
    """A row for each topic, which is NaN where nothing is known."""

    states: Floats
    recall: Floats
    """Only the sample's features are read."""
    slow_states: Floats
    slow_recall: Floats


def signal(attitude: RiskAttitude, readings: Readings) -> Floats:
    """A signal of about unit size. Positive means buy. Precedents that are NaN count as zero."""
    fast = _fast_signal(attitude, readings.states, readings.recall)
    slow = slow_signal(attitude, readings.slow_states, readings.slow_recall)
    return np.where(np.isnan(slow), fast, _FAST_WEIGHT * fast + _SLOW_WEIGHT * slow)


def reason(attitude: RiskAttitude, readings: Readings, row: int) -> str:
    """What `signal` read, in a sentence for each timescale."""
    state, recall, slow_state, slow_recall = (each[row] for each in readings)
    fast = _fast_reason(attitude, state, recall)
    return fast if np.isnan(slow_state[0]) else f"{fast} {_slow_reason(attitude, slow_state, slow_recall)}"


def _fast_signal(attitude: RiskAttitude, states: Floats, recall: Floats) -> Floats:
    state, followed = _named(FEATURES, states), _named(RECALL_FEATURES, np.nan_to_num(recall))
    match attitude:
        case "seeking":
            return 0.25 * state["return_1h"] + 0.45 * state["return_4h"] + 0.3 * state["return_1d"] + 0.1
        case "neutral":
            return 2 * followed["return_z"] + 0.35 * _longer_trend(state)
        case "averse":
            return (
                -0.8 * _turbulence(state) - 0.8 * followed["log_vol_ratio"] - 0.2 * state["return_8h"] - 0.25
            )


def _fast_reason(attitude: RiskAttitude, states: Floats, recall: Floats) -> str:
    state, followed = _named(FEATURES, states), _named(RECALL_FEATURES, np.nan_to_num(recall))
    match attitude:
        case "seeking":
            short, medium, long = state["return_1h"], state["return_4h"], state["return_1d"]
            return f"Momentum, in deviations: {short:+.1f} short, {medium:+.1f} medium, {long:+.1f} long."
        case "neutral":
            moved = f"Precedents moved {followed['return_z']:+.2f} deviations"
            like = "No precedents yet" if np.isnan(recall[0]) else moved
            return f"{like}, and the longer trend stands at {_longer_trend(state):+.1f}."
        case "averse":
            return (
                f"Volatility is {_turbulence(state):+.2f} against its norm in logs, precedents expect "
                f"{followed['log_vol_ratio']:+.2f} more, and the price is stretched "
                f"{state['return_8h']:+.1f} deviations."
            )


def slow_signal(attitude: RiskAttitude, states: Floats, recall: Floats) -> Floats:
    state, followed = _named(SLOW_FEATURES, states), _named(SLOW_RECALL_FEATURES, np.nan_to_num(recall))
    trend = state["trend"] - _USUAL_TREND
    match attitude:
        case "seeking":
            return 0.3 * state["return_7d"] + 0.4 * state["return_30d"] + trend
        case "neutral":
            return 3 * followed["return_z"] + 2 * trend
        case "averse":
            stretch = np.maximum(state["return_14d"] - 1.5, 0)
            turbulence = state["vol_14d"] + followed["log_vol_ratio"]
            return np.asarray(2 * np.minimum(trend, 0.1) - turbulence - 0.5 * stretch)


def _slow_reason(attitude: RiskAttitude, states: Floats, recall: Floats) -> str:
    state, followed = _named(SLOW_FEATURES, states), _named(SLOW_RECALL_FEATURES, recall)["return_z"]
    match attitude:
        case "seeking":
            week, month = state["return_7d"], state["return_30d"]
            return f"Over a week the price moved {week:+.1f} deviations, and over a month {month:+.1f}."
        case "neutral":
            weeks = "" if np.isnan(followed) else f", and weeks like this moved {followed:+.2f} deviations"
            return f"The slow trend stands at {state['trend']:.0%}{weeks}."
        case "averse":
            return f"The last two weeks had {np.exp(state['vol_14d']):.1f} times the quarter's volatility."


def _longer_trend(state: _Columns) -> Floats:
    return (state["return_3d"] + state["return_7d"]) / 2


def _turbulence(state: _Columns) -> Floats:
    return state["vol_4h"] - state["vol_7d"]


def _named(names: Sequence[str], rows: Floats) -> _Columns:
    return dict(zip(names, rows.T, strict=False))
