"""How well recall alone forecasts the next four hours' log volatility, walk-forward.

Each hour is forecast from the episodes known by then. Recall's weights were chosen on 2023, so the
figures that count start in 2024. Run: python -m benchmarks.memory_forecast FOLDER_OF_CANDLES
"""

import sys
from pathlib import Path

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.files import read_candles
from remem.market.frame import FeatureFrame
from remem.market.state import COLUMN, annual_vol
from remem.memory.bank import MemoryBank
from remem.scoring.statistics import correlation, r_squared
from remem.settings.memory import MemorySettings
from remem.times import DAY, parse_time

VARIANTS = {
    "recall, layered with Refine (the default)": {},
    "recall, layered without Refine": {"refine": False},
    "recall, one layer that forgets nothing": {"layered": False, "refine": False},
}


def recall(frame, rows, **settings):
    bank = MemoryBank(MemorySettings(**settings), frame.timescale)
    bank.observe(frame)
    features = []
    for row in rows:
        bank.advance(int(frame.known_at[row]))
        features.append(bank.recall.find(frame.states[[row]], bank.boundary).features[0])
    return dict(zip(RECALL_FEATURES, np.array(features).T, strict=True)), bank


def regression(inputs, realised, times, horizon):
    """Fitted again each 30 days, on the outcomes known by then."""
    inputs, forecast = np.column_stack([np.ones(len(times)), *inputs]), np.full(len(times), np.nan)
    for start in range(times[0] + 30 * DAY, times[-1] + 1, 30 * DAY):
        known = (times + horizon <= start) & np.isfinite(inputs).all(axis=1)
        forecast[times >= start] = inputs[times >= start] @ np.linalg.lstsq(inputs[known], realised[known])[0]
    return forecast


def main(folder):
    frame = FeatureFrame.of(read_candles([Path(folder)])[0])
    scale = frame.timescale
    outcomes = frame.outcomes(np.flatnonzero(frame.known_at % scale.step == 0))
    states, times = frame.states[outcomes.index], frame.known_at[outcomes.index]
    trailing = np.log(annual_vol(states))
    realised = trailing + outcomes.log_vol_ratio
    periods = times >= times[0] + 90 * DAY, times >= parse_time("2024-01-01")

    def show(name, forecast, note=""):
        print(
            f"{name:<48}",
            *(f"{r_squared(realised[p], forecast[p]):>10.3f}" for p in periods),
            note,
            flush=True,
        )

    print(f"{'R squared':<48} {'day 90 on':>10} {'2024 on':>10}")
    show("the trailing day's volatility", trailing)
    har = [trailing, *(states[:, COLUMN[name]] for name in ("vol_1h", "vol_4h", "vol_7d"))]
    show("HAR regression (hour, 4 hours, day, week)", regression(har, realised, times, scale.horizon))
    for name, settings in VARIANTS.items():
        found, bank = recall(frame, outcomes.index, **settings)
        direction = correlation(found["return_z"][periods[1]], outcomes.return_z[periods[1]])
        live = sum(record.live for record in bank.repository.records.values())
        promoted = len(bank.recall.promoted)
        show(
            name,
            trailing + found["log_vol_ratio"],
            f"{live:,} live, {promoted} promoted; direction r = {direction:+.3f}",
        )


if __name__ == "__main__":
    main(sys.argv[1])
