"""Stored runs: what was tested, what came of it, and how to do it again."""
