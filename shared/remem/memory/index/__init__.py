"""Nearest-neighbour search: what every index does, and the one in arrays that backtests use."""
