"""The executor service: steps the engine on live bars, and keeps the ledger and the decisions."""
