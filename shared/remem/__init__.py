"""The rules of trading, with time passed in, and what the services are built from."""
