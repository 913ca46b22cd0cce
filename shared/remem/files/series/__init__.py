"""The user's own series: which column holds its values, and from when each is known."""
