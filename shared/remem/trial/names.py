"""Keeps the names that users choose apart from those of the built-in entrants."""

from collections.abc import Collection

from remem.contracts.trial import REVERSAL

OWN_STRATEGY = "strategy"
"""In a backtest, the tested strategy's own forecasts."""
_BUILT_IN = frozenset((REVERSAL, "momentum", "low_volatility", "recall", "network", "vote", OWN_STRATEGY))


def unreserved(name: str, kind: str, taken: Collection[str] = ()) -> str:
    """A portfolio called momentum enters as `portfolio momentum`."""
    return f"{kind} {name}" if name in _BUILT_IN or name in taken else name
