"""The demo on the four coins of January 2024: every portfolio's fills against those of its own backtest.

It trades the last third of the month, with a rotation file, a trusted tilt and a stand-in language model.
Run: python -m benchmarks.side_by_side DATA
"""

import sys
import tempfile
from pathlib import Path

from remem.files import read_candles
from remem.times import parse_time
from remem_lab.backtest.backtesting import train
from remem_lab.backtest.replay import HistoricalReplay
from tests.support.bots import make_settings
from tests.support.servers import LanguageModel, served
from tests.support.side_by_side import run_side_by_side

START, LIVE_FROM, END = map(parse_time, ("2024-01-01", "2024-01-21 16:00", "2024-02-01"))


def main(data):
    files = [*(data / "spot_1m").glob("*-2024-01-01_*"), *(data / "spot_1m").glob("SOLUSDT-1m-2023-12-01*")]
    market, model = [each.between(START, END) for each in read_candles(files)], LanguageModel()
    with tempfile.TemporaryDirectory() as name, served(model.app) as model.url:
        checkpoint = Path(name) / "model"
        train([each.between(end=LIVE_FROM) for each in market], HistoricalReplay(make_settings())).save(
            checkpoint
        )
        values = {"gate.hurdle": 0.5, "portfolios.rotation.params.days": 3}
        trades, prompts = run_side_by_side(Path(name), market, LIVE_FROM, checkpoint, model, values)
    for portfolio, own in trades.items():
        print(
            f"{portfolio}: {len(own)} orders, {sum(each['reason'] == 'tilt' for each in own)} of them tilts"
        )
    print(f"All fills are equal, and so are {len(prompts):,} prompts.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
