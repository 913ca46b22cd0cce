"""Work made of many backtests: comparisons, evaluations, sweeps and stored runs."""
