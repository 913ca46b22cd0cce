"""The forecast trial on real coins, what it costs, and how often and how soon it gives a verdict.

Run: python -m benchmarks.forecast_trial DATA [FROM]

DATA is a folder of hourly candles, such as panel_1h, and FROM is 2022-07-01 unless given. The CPU time is all
that the trial adds to a backtest of `hybrid`; `benchmarks.backtest_speed DATA backtrader` gives B.
"""

import sys
import time
from pathlib import Path

import numpy as np

from remem.files import read_candles
from remem.progress import silent
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import head_to_head
from remem.settings import Settings
from remem.times import parse_time
from remem_lab.backtest.trial import TrialResult, open_trial
from tests.support.ranked_markets import lows, planted

ROUNDS_A_DAY, ENTRANTS = 6, 9


def days_to_ahead(card):
    ahead = np.flatnonzero(lows(card, ENTRANTS) > 0)
    return (ahead[0] + 1) / ROUNDS_A_DAY if len(ahead) else np.inf


def median_days(card):
    """Over trials that start in each week of the first half."""
    return np.median([days_to_ahead(card[start:]) for start in range(0, len(card.times) // 2, 42)])


def on_real_coins(folder, start):
    market, began = read_candles([folder]), time.process_time()
    trial = open_trial(market, [], start, None, Settings(), silent)
    leans, result = trial.leans(()), TrialResult.of(trial, ())
    skills, cards = result.skills, result.cards
    print(f"{len(market)} coins, {len(trial.rounds):,} rounds, {time.process_time() - began:.1f} s of CPU")
    for each in skills:
        card = cards[each.name]
        years = card.times.astype("datetime64[ms]").astype("datetime64[Y]")
        by_year = " ".join(f"{year} {card.scores[years == year].mean():+.3f}" for year in np.unique(years))
        print(
            f"{each.name:15} {each.score:+.4f} {np.round(each.interval, 3)} {each.verdict}; against reversal "
            f"{each.lead_over_reversal:+.4f} {each.against_reversal}; "
            f"breaks even at {each.break_even_fee_bps} bp; {median_days(card):.0f} days; {by_year}"
        )
    print(
        f"The dearest fill that the record bore: {max((each.pays_up_to_bps for each in leans), default=0)} bp"
    )
    print("network against recall:", head_to_head(cards["network"], cards["recall"], ENTRANTS))
    without = Scorecard.of(trial.rounds, trial.network(["memory"]))
    print("network against itself without memory:", head_to_head(cards["network"], without, ENTRANTS))


def on_noise():
    for entrants in (1, 200):
        ever = sum((lows(planted(0, 365 * ROUNDS_A_DAY, seed), entrants) > 0).any() for seed in range(200))
        print(f"Of 200 without skill, each judged as one of {entrants}, ever ahead in a year: {ever}")
    cards = [planted(0.11, 100 * ROUNDS_A_DAY, seed) for seed in range(200)]
    score, days = np.mean([card.scores for card in cards]), np.median([*map(days_to_ahead, cards)])
    print(f"A planted score of {score:.3f} on 20 coins is ahead after {days:.1f} days at the median")


if __name__ == "__main__":
    on_real_coins(Path(sys.argv[1]), parse_time((*sys.argv[2:], "2022-07-01")[0]))
    on_noise()
