"""The service that trains the live bot's networks."""
