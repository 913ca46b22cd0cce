"""What a strategy asks of its portfolio."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Target:
    """A fraction of equity, with orders that rest until they fill or the next answer replaces them."""

    weight: float
    """Negative for a short, whose exits lie the other way round."""
    stop: float | None = None
    """Close all when the price falls to this."""
    take_profit: float | None = None
    """Close all when the price rises through this."""
    trail: float | None = None
    """Close all when the price falls by this fraction from its highest since the entry."""
    limit: float | None = None
    """Trade to the weight only at this price or a better one."""


@dataclass(slots=True)
class Allocation:
    """A strategy's answer, once it is checked."""

    weights: dict[str, float]
    """Fractions of equity by symbol, without zeros."""
    reason: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    orders: dict[str, Target] = field(default_factory=dict)
    """For the symbols that have resting orders."""
    reasons: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """Where answers are posted, by symbol: the words of the last one that named it, and its model's turn."""
