"""Slow memory: an episode for each symbol and day, kept for good, and the recall of weeks like this one."""
