"""Layered, decaying memories: what is kept, how it is recalled, and how Refine edits it."""
