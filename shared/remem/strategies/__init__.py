"""Strategies. Subclass `Strategy` to write your own; `docs/strategies.md` shows how."""

from remem.portfolio.targets import Target
from remem.strategies.answers import Targets
from remem.strategies.base import Strategy
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.views import Market

__all__ = ["Market", "Portfolio", "Strategy", "Target", "Targets"]
