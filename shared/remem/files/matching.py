"""Which of a market's symbols each of someone's trades was in."""

import re
from collections import Counter
from collections.abc import Sequence

from remem.files.findings import counted
from remem.files.names import plain_symbol
from remem.files.records import TradeRecord
from remem.symbols import DOLLAR_SIZED, split_symbol
from remem.text import first_few

_SYMBOLS_NAMED = 8
_KRAKEN_COINS = {"XBT": "BTC", "XDG": "DOGE"}


def match_trades(
    trades: Sequence[TradeRecord], symbols: Sequence[str], file: str
) -> tuple[list[TradeRecord], list[str]]:
    """The trades in `symbols`, under those names, and a warning that counts the rest."""
    matches = {written: _match(written, symbols) for written in {trade.symbol for trade in trades}}
    matched = [trade._replace(symbol=name) for trade in trades if (name := matches[trade.symbol])]
    others = Counter(trade.symbol for trade in trades if not matches[trade.symbol])
    if not others:
        return matched, []
    warning = (
        f"{file}: left out {others.total():,} of {counted(len(trades), 'trade')}, "
        f"in {_listed(list(others))}. A trade's symbol or coin must be that of {_listed(symbols)}."
    )
    return matched, [warning]


def _match(written: str, symbols: Sequence[str]) -> str | None:
    """The same pair, else the coin alone, else the coin against other money: a size counts coins."""
    by_pair = {plain_symbol(symbol): symbol for symbol in symbols}
    by_coin = {split_symbol(pair)[0]: symbol for pair, symbol in by_pair.items()}
    # Kraken writes BTCUSD as XXBTZUSD.
    coin, quote = split_symbol(re.sub(r"^X(\w{3})[XZ](\w{3})$", r"\1\2", written))
    same_coin = by_coin.get(_KRAKEN_COINS.get(coin, coin)) if quote in DOLLAR_SIZED else None
    return by_pair.get(written) or by_coin.get(written) or same_coin


def _listed(symbols: Sequence[str]) -> str:
    return first_few([symbol[:40] for symbol in symbols], _SYMBOLS_NAMED)
