"""From tables to checked series of candles."""
