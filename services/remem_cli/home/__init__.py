"""Backs up, audits and repairs a home."""
