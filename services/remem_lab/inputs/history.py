"""Reads what --history names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from remem.files import ReadOptions, read_candles
from remem.market.candles import Candles
from remem.market.daily import as_days


def read_history(paths: Sequence[Path], options: ReadOptions) -> list[Candles]:
    """Read the files as daily bars. --symbol and --interval apply only to --data."""
    return as_days(read_candles(paths, replace(options, symbol=None, interval=None))) if paths else []
