"""Starts the bot, or talks to one that is running."""
