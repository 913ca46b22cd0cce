"""Tells the candles of `remem data sample` from real ones, whose symbols they share."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

VENUE_MARKER = ".venue"
"""The file that says where a folder's candles came from."""
SAMPLE_VENUE = "`remem data sample`"


def has_made_up_candles(paths: Iterable[Path]) -> bool:
    """A folder is read with those inside it."""
    for path in map(Path.expanduser, paths):
        for marker in path.rglob(VENUE_MARKER) if path.is_dir() else [path.parent / VENUE_MARKER]:
            with suppress(OSError):
                if marker.read_bytes() == SAMPLE_VENUE.encode():
                    return True
    return False
