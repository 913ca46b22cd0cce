"""The entrants that follow a rule. Each gives a matrix over the rounds, NaN where it says nothing."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from remem.contracts.trial import REVERSAL
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.scoring.rounds import centred_ranks
from remem.settings.reasoning import Character, RiskAttitude

RECALL, VOTE = "recall", "vote"

_DEVIATIONS_A_RANK = math.sqrt(12)


def baselines(rounds: Rounds, scale: PanelScale) -> dict[str, Floats]:
    over_a_round = np.abs(np.array(scale.return_bars) * scale.bar - scale.round).argmin()
    return {
        REVERSAL: -rounds.states[:, :, over_a_round],
        "momentum": rounds.feature("return_30d"),
        "low_volatility": -rounds.feature("volatility"),
    }


def opinions(rounds: Rounds, recalled: Floats, characters: Sequence[Character]) -> dict[str, Floats]:
    """By name. Each reads a coin against the others as its rules read the market in a debate."""
    return {
        each.name: np.where(
            rounds.members & [*map(each.speaks_on, rounds.symbols)],
            _opinion(each.risk_attitude, rounds, recalled).round(6),
            np.nan,
        )
        for each in characters
    }


def vote_of(opinions: Mapping[str, Floats]) -> Floats:
    """The mean rank that the speakers gave each coin."""
    ranks = np.array([*map(centred_ranks, opinions.values())])
    speakers = (~np.isnan(ranks)).sum(axis=0)
    return np.asarray(np.nansum(ranks, axis=0) / np.where(speakers > 0, speakers, np.nan)).round(6)


def _opinion(attitude: RiskAttitude, rounds: Rounds, recalled: Floats) -> Floats:
    hour, four_hours, day, week, _, volatility = np.moveaxis(np.nan_to_num(rounds.states), 2, 0)
    match attitude:
        case "seeking":
            return np.asarray(0.25 * hour + 0.45 * four_hours + 0.3 * day)
        case "neutral":
            return np.asarray(2 * _DEVIATIONS_A_RANK * np.nan_to_num(recalled) + 0.35 * week)
        case "averse":
            return np.asarray(-0.8 * volatility - 0.2 * four_hours)
