"""Perpetuals' funding: which files hold it, in what unit, and which rows are settlements."""
