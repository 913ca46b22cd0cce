"""Clients of Binance's public market data: REST and streams."""
