"""Backtests, evaluation, and the trainer service."""
