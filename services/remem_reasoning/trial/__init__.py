"""The forecast trial while the bot runs: its rounds, its records and its standings."""
