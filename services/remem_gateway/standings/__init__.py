"""Each portfolio beside its yardstick."""
