"""One backtest: its market, its simulation and its result."""
