"""Daily bars back to listing, for the slow timescale."""
