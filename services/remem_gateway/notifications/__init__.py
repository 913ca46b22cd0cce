"""Tells the user of fills, halts and outages."""
