"""The characters, their debates and the language models behind them."""
