"""From paths and bytes to tables, whatever the format."""
