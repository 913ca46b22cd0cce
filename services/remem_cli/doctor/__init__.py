"""`remem doctor`."""
