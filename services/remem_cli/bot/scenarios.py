"""What `demo` and `simulate` are told to replay."""

from collections.abc import Sequence
from pathlib import Path

from remem.errors import UserError
from remem.files import ReadOptions, read_candles, read_funding
from remem.files.findings import warn
from remem.settings.feed import FUTURES
from remem.text import first_few
from remem.times import parse_time
from remem_lab.inputs.history import read_history
from remem_simulator import Scenario, prepare
from remem_simulator.scenario import SYNTHETIC_DAYS, SYNTHETIC_PLANTED, SYNTHETIC_YEARS
from remem_simulator.synthetic import PERPETUALS, SYMBOLS, symbol_names


def read_scenario(
    data: list[Path] | None,
    history: list[Path] | None,
    options: ReadOptions,
    seed: int,
    live_from: str | None,
    days: float = SYNTHETIC_DAYS,
    symbols: int = len(SYMBOLS),
    watch: Sequence[str] = (),
    is_futures: bool = False,
    funding: list[Path] | None = None,
) -> Scenario:
    if funding and not is_futures:
        raise UserError(f"Spot has no funding. Add --venue {FUTURES}, or drop --funding.")
    if funding and not data:
        raise UserError("The synthetic market makes its own funding. Give --data too, or drop --funding.")
    scenario = prepare(
        read_candles(data, options) if data else None,
        seed,
        live_from=parse_time(live_from) if live_from else None,
        days=days,
        symbols=symbol_names(symbols, PERPETUALS if is_futures else SYMBOLS),
        history=read_history(history or (), options),
        years=SYNTHETIC_YEARS,
        watch=watch,
        planted=SYNTHETIC_PLANTED,
    )
    if not is_futures:
        return scenario
    scenario = scenario.as_perpetuals(read_funding(funding or (), options), seed)
    if lacking := scenario.lacking_funding():
        warn(
            [
                f"Days without recorded funding are charged the base rate, 0.01% in eight hours: "
                f"{first_few(lacking, 5)}. Give their rates with --funding."
            ]
        )
    return scenario
