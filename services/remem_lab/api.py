"""The Python API. `backtest` and what it returns are public; the rest of the code is not."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from remem.errors import UserError
from remem.files import candles_from_frame, read_candles
from remem.market.candles import Candles
from remem.market.daily import as_days
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import parse_time
from remem_lab.backtesting import AnyStrategy, Backtest
from remem_lab.result import Result

__all__ = ["Candles", "Result", "UserError", "backtest"]


def backtest(
    data: Any,
    strategy: AnyStrategy = "hybrid",
    *,
    params: Mapping[str, object] | None = None,
    history: Any = None,
    model: str | os.PathLike[str] | None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    settings: Mapping[str, object] | None = None,
) -> Result:
    """Backtest a pandas or polars frame, a dict of frames by symbol, or one or more paths.

    `strategy` is a built-in one's name, a .py file, a `Strategy` or its class, or a function that takes one
    symbol's closed `Candles` so far and answers the exposure it wants, from 0 to 1. `params` are its
    parameters. `history` has daily bars of any symbol and date, in the same forms as `data`.
    `settings` has dotted keys, such as "broker.fee_bps".
    """
    market, chosen = _market(data), with_overrides(Settings(), settings or {})
    policy = Policy.load(Path(model), Timescale(market[0].interval), chosen.prior) if model else None
    first, last = (None if time is None else parse_time(str(time)) for time in (start, end))
    days = [] if history is None else as_days(_market(history))
    return Backtest(chosen, strategy, policy, first, last, params=params or {}, history=days).run(market)


def _market(data: Any) -> list[Candles]:
    if isinstance(data, str | os.PathLike):
        return read_candles([Path(data)])
    if isinstance(data, Mapping | Sequence) and not data:
        raise UserError("There is no data. Give a frame, a dict of frames by symbol, or paths.")
    if isinstance(data, Mapping):
        return [candles_from_frame(frame, symbol) for symbol, frame in data.items()]
    if isinstance(data, Sequence):
        return read_candles([*map(Path, data)])
    return [candles_from_frame(data)]
