"""What a reader of a backtest must be told, lest its figures mislead."""

import numpy as np

from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.times import DAY, iso
from remem_lab.trading import Run

_SPLIT_RATIO = 1.45


def warnings_on(run: Run, policy: Policy | None) -> list[str]:
    warnings = [
        *_hole_warnings(run),
        *_split_warnings(run),
        *(_model_warnings(policy, run) if policy else ()),
    ]
    if run.halted:
        warnings.append(f"Trading halted, and nobody clears a halt in a backtest. {run.halted}")
    return warnings


def _split_warnings(run: Run) -> list[str]:
    warnings = []
    for candles in (leg.candles for leg in run.legs):
        ratios = candles.close[1:] / candles.close[:-1]
        joined = np.diff(candles.open_time) <= Timescale(candles.interval).longest_gap
        warnings += [
            f"{candles.symbol} moves {ratios[at] - 1:+.0%} in the bar of "
            f"{iso(candles.open_time[at + 1])}. If that "
            "is a split, it is counted as a real gain or loss: use prices adjusted for splits."
            for at in np.flatnonzero(joined & (np.abs(np.log(ratios)) > np.log(_SPLIT_RATIO)))[:3]
        ]
    return warnings


def _hole_warnings(run: Run) -> list[str]:
    warnings = []
    for leg in run.legs:
        candles = leg.candles
        gaps = np.diff(candles.open_time)
        if (holes := np.flatnonzero(gaps > Timescale(candles.interval).longest_gap)).size:
            worst = holes[gaps[holes].argmax()]
            carried = " Positions are carried through it, unwatched." if gaps[worst] > DAY else ""
            warnings.append(
                f"{candles.symbol} has {holes.size} hole{'s' * (holes.size > 1)} in the test period, "
                "the longest from "
                f"{iso(candles.known_at[worst])} to {iso(candles.open_time[worst + 1])}.{carried}"
            )
    return warnings


def _model_warnings(policy: Policy, run: Run) -> list[str]:
    card, first = policy.card, int(run.times[0]) - policy.card.interval
    if card.end <= first:
        return []
    relation = (
        "overlaps the model's training" if card.start < run.times[-1] else "is earlier than the training"
    )
    return [
        f"The test period {relation} ({iso(card.start)} to {iso(card.end)}), so the result is flattered. "
        f"Test with --from {iso(card.end)}, or train with an earlier --to."
    ]
