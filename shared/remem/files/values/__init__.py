"""From cells to times and numbers."""
