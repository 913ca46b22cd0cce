"""Candles, the market state computed from them, and what followed."""
