"""Fits the policy, and decides how far to trust it."""
