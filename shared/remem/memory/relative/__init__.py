"""Episodes of a coin's state relative to the panel, and of how it then ranked."""
