"""A user's script on `remem_lab.api`. Given the fixtures, a start and settings, it prints results as JSON."""

import json
import math
import sys
from datetime import date
from pathlib import Path

import polars as pl

from remem_lab.api import UserError, backtest

fixtures, start, as_before = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
folder = fixtures / "candles"
paths = sorted(folder.iterdir())
frames = {path.name.partition("-")[0]: pl.read_csv(path, try_parse_dates=True) for path in paths}
last_shown = {}


def above_its_mean(bars):
    arrays = ("open_time", "open", "high", "low", "close", "volume")
    last_shown[bars.symbol] = {
        name: [len(getattr(bars, name)), float(getattr(bars, name)[-1])] for name in arrays
    }
    if len(bars.close) % 5 == 0:
        return None
    if len(bars.close) % 7 == 0:
        return math.nan
    return 0.4 if bars.close[-1] > bars.close[-24:].mean() else 0.0


def describe(result):
    tables = {"equity": result.equity, "fills": result.fills, "decisions": result.decisions}
    return {
        "summary": result.summary,
        "warnings": result.warnings,
        "types": {
            name: {key: str(kind) for key, kind in each.schema.items()} for name, each in tables.items()
        },
        **{name: each.to_dicts() for name, each in tables.items()},
    }


def is_refused(*arguments, **options):
    try:
        backtest(*arguments, **options)
    except UserError:
        return True
    return False


with_a_hole = pl.concat([frames["AAAUSDT"][:-40], frames["AAAUSDT"][-30:]])
costs = {"broker.fee_bps": 5, "broker.cash": 25_000, "risk.max_symbol_exposure": 0.3}
results = {
    "hold on a folder": backtest(str(folder), "hold", start=start),
    "sma on paths": backtest(paths, "sma", start=date(2024, 3, 4), end="2024-03-09"),
    "sma on one path": backtest(paths[0], "sma", start="2024-03-08"),
    "trend on a dict of frames": backtest(frames, "trend", start=start, settings={"gate.band": 0.05}),
    "hold on one frame": backtest(frames["BBBUSDT"], "hold", start=start),
    "hold through a hole": backtest({"AAAUSDT": with_a_hole}, "hold", start=start),
    "hybrid with a checkpoint": backtest(folder, model=fixtures / "model.safetensors", start=start),
    "a function with settings": backtest(frames, above_its_mean, start=start, settings=as_before | costs),
}
refused = {
    "no data": is_refused({}, "hold"),
    "an unknown strategy": is_refused(frames, "moon"),
    "a misspelt setting": is_refused(frames, "hold", settings={"broker.fee_pbs": 5}),
    "an exposure above 1": is_refused(frames, lambda bars: 1.5, start=start),
}
described = {name: describe(result) for name, result in results.items()}
print(json.dumps({"results": described, "shown": last_shown, "refused": refused}, default=str))
