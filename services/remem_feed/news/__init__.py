"""Headlines and the Fear & Greed index."""
