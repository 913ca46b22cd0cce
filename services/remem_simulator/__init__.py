"""A Binance stand-in on loopback."""
