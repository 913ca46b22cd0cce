"""Backtests in which a language model speaks."""
