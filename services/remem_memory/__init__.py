"""Layered, decaying memories and their recall."""
