"""The remem command, and the wiring of the services."""
