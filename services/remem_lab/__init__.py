"""Training, backtests and evaluation."""
