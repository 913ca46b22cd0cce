"""The CPU time that reading candles takes, once Python has started.

python -m benchmarks.read_speed PATH...
"""

import statistics
import sys
import time
from pathlib import Path

from remem.files import survey_candles

RUNS = 5


def main(paths):
    for path in map(Path, paths):
        seconds = []
        for _ in range(RUNS):
            started = time.process_time()
            surveys, _ = survey_candles([path])
            seconds.append(time.process_time() - started)
        bars = sum(len(survey.candles) for survey in surveys)
        print(f"{path.name}: {bars:,} bars in {statistics.median(seconds):.2f} s, the median of {RUNS}")


if __name__ == "__main__":
    main(sys.argv[1:])
