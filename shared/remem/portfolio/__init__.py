"""Sizing, the cost gate, the risk limits and the paper broker."""
