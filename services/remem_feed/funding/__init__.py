"""The funding of perpetuals: each settlement, as the exchange recorded it."""
