"""The forecast trial's panel: its coins, their bars, and the rounds that are worked out from them."""
