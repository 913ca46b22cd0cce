"""Symbols as the exchange spells them, and the two assets that each one names."""

DOLLAR_SIZED = ("USDT", "USDC", "FDUSD", "BUSD", "TUSD", "DAI", "USD", "EUR", "GBP", "AUD", "CAD", "CHF")
"""Quote assets of which one unit is worth about a dollar."""
_OTHER_MONEY = (
    *("TRY", "BRL", "JPY", "KRW", "ARS", "MXN", "COP", "PLN", "RON", "CZK"),
    *("ZAR", "UAH", "RUB", "NGN", "BIDR", "IDRT", "IDR", "INR"),
)
_QUOTES = (*DOLLAR_SIZED, *_OTHER_MONEY, "BTC", "ETH", "BNB")
_SHORTEST_BASE = {"BUSD": 3, "TUSD": 3} | dict.fromkeys(_OTHER_MONEY, 2)
"""So that BNBUSD and DOTUSD are priced in USD, and the stock MARS is no pair."""


def exchange_spelling(symbol: str) -> str:
    """`btc/usdt` is `BTCUSDT`."""
    return symbol.upper().replace("/", "")


def split_symbol(symbol: str) -> tuple[str, str]:
    """The base and the quote asset. A symbol that names no quote, such as a stock's, is priced in USD."""
    for quote in _QUOTES:
        if symbol.endswith(quote) and len(symbol) - len(quote) >= _SHORTEST_BASE.get(quote, 1):
            return symbol.removesuffix(quote).rstrip("-_/") or symbol, quote
    return symbol, "USD"
