"""Symbols as the exchange spells them."""


def exchange_spelling(symbol: str) -> str:
    """`btc/usdt` is `BTCUSDT`."""
    return symbol.upper().replace("/", "")
