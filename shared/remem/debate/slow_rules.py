"""What the rule-based characters make of the slow state and its precedents, for one day or for years of them.

A debate adds these signals to the fast ones. Alone they give the slow verdict, which the slow network reads:
it is trained on years of verdicts, and only rules can speak on the past without knowing what came next.
"""

from typing import get_args

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Floats
from remem.market.slow import SLOW_COLUMN
from remem.settings.reasoning import RiskAttitude

VERDICT_FEATURES = ("stance", "confidence", "disagreement")
SOME, STRONG = 0.35, 1.2
"""The signals at which a character asks for a change, and for a significant one."""

_RECALL_COLUMN = {name: index for index, name in enumerate(SLOW_RECALL_FEATURES)}
_USUAL_TREND = 0.4


def slow_signal(attitude: RiskAttitude, states: Floats, recall: Floats) -> Floats:
    """Of about unit size, and above zero for more. Precedents that are NaN count for nothing."""
    state = {name: states[..., column] for name, column in SLOW_COLUMN.items()}
    known = np.nan_to_num(recall)
    followed = {name: known[..., column] for name, column in _RECALL_COLUMN.items()}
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


def slow_reason(attitude: RiskAttitude, state: Floats, recall: Floats) -> str:
    """One sentence on what `slow_signal` read, for one day."""
    value = dict(zip(SLOW_COLUMN, state.tolist(), strict=True))
    match attitude:
        case "seeking":
            week, month = value["return_7d"], value["return_30d"]
            return f"Over a week the price moved {week:+.1f} deviations, and over a month {month:+.1f}."
        case "neutral":
            followed = recall[_RECALL_COLUMN["return_z"]]
            weeks = "" if np.isnan(followed) else f", and weeks like this moved {followed:+.2f} deviations"
            return f"The slow trend stands at {value['trend']:.0%}{weeks}."
        case "averse":
            turbulence = np.exp(value["vol_14d"])
            return f"The last two weeks had {turbulence:.1f} times the quarter's volatility."


def confidence_in(signals: Floats) -> Floats:
    return np.minimum(0.4 + 0.25 * np.abs(signals), 0.85)


def slow_verdicts(states: Floats, recall: Floats) -> Floats:
    """A row of `VERDICT_FEATURES` for each state: one round, in which each attitude has one vote."""
    signals = np.array([slow_signal(attitude, states, recall) for attitude in get_args(RiskAttitude)])
    levels = np.sign(signals) * np.digitize(np.abs(signals), [SOME, STRONG]) / 2
    confidence = confidence_in(signals)
    stance, disagreement = (levels * confidence).mean(axis=0), levels.std(axis=0)
    return np.column_stack([stance, confidence.mean(axis=0), disagreement]).round(4)
