"""Watches the services, and notices symbols that get no decision."""
