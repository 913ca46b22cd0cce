"""What `demo` and `simulate` are told to replay."""

from collections.abc import Sequence
from pathlib import Path

from remem.files import ReadOptions, read_candles
from remem.times import parse_time
from remem_lab.inputs.history import read_history
from remem_simulator import Scenario, prepare
from remem_simulator.scenario import SYNTHETIC_DAYS, SYNTHETIC_PLANTED, SYNTHETIC_YEARS
from remem_simulator.synthetic import SYMBOLS, symbol_names


def read_scenario(
    data: list[Path] | None,
    history: list[Path] | None,
    options: ReadOptions,
    seed: int,
    live_from: str | None,
    days: float = SYNTHETIC_DAYS,
    symbols: int = len(SYMBOLS),
    watch: Sequence[str] = (),
) -> Scenario:
    return prepare(
        read_candles(data, options) if data else None,
        seed,
        live_from=parse_time(live_from) if live_from else None,
        days=days,
        symbols=symbol_names(symbols),
        history=read_history(history or (), options),
        years=SYNTHETIC_YEARS,
        watch=watch,
        planted=SYNTHETIC_PLANTED,
    )
