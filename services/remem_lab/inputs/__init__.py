"""Reads the files that a backtest is given."""
