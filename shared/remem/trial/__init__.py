"""The forecast trial: its entrants, as arrays over rounds. Live, those arrays have one row."""
