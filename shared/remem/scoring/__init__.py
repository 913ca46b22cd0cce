"""How a portfolio is judged: its curve, its yardstick, its lead, and how much of that could be luck."""
