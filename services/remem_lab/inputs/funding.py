"""Reads what --funding names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from remem.errors import UserError
from remem.files import ReadOptions, funding_from_frame, read_funding
from remem.files.findings import warn
from remem.market.candles import Candles
from remem.market.funding import Funding
from remem.settings.feed import FUTURES
from remem.text import first_few
from remem_lab.backtest.backtesting import Backtest

_MOST_NAMED = 5


def require_perpetuals(plans: Sequence[Backtest]) -> None:
    if not any(plan.settings.exchange.is_futures for plan in plans):
        raise UserError(
            f"Funding is paid on perpetuals, and this is spot. Add --venue {FUTURES}, or set "
            f'exchange.venue = "{FUTURES}". To read the rates as a signal on spot, give them with --series.'
        )


def funding_of(
    market: Sequence[Candles], paths: Sequence[Path], frames: Mapping[str, Any], options: ReadOptions
) -> dict[str, Funding]:
    """That of the market's symbols. `frames` are by symbol, or under "" if one has a column of them."""
    found = read_funding(paths, options)
    for symbol, frame in frames.items():
        found |= funding_from_frame(frame, symbol or (market[0].symbol if len(market) == 1 else None))
    symbols = [candles.symbol for candles in market]
    unmatched = [symbol for symbol in found if symbol not in symbols]
    if unmatched and (lacking := [symbol for symbol in symbols if symbol not in found]):
        warn(
            [
                f"The funding of {first_few(unmatched, _MOST_NAMED)} matches no symbol of the data, and "
                f"there is none for {first_few(lacking, _MOST_NAMED)}. If they are the same, name them alike."
            ]
        )
    return {symbol: found[symbol] for symbol in symbols if symbol in found}
