"""Where the layers' rules have put a relative episode by now. Nothing credits one, so time alone decides."""

from functools import lru_cache

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.panel import REMEMBERED
from remem.memory.episodes import importance_of
from remem.memory.layers import LAYERS, Layers
from remem.memory.records import Record
from remem.memory.relative.episodes import RelativeColumns

_MIDDLE = LAYERS.index("middle")


def aged_record(layers: Layers, episodes: RelativeColumns, row: int, now: int) -> Record:
    """It is in the unbiased sample until it is purged."""
    record = _new_record(
        layers, episodes.known_at.item(row), importance_of(episodes.moves.item(row), "short")
    )
    record.id, record.time = episodes.ids.item(row), episodes.time.item(row)
    record.symbols, purged_at = (episodes.symbol.item(row),), record.known_at + REMEMBERED
    while (due := layers.next_move(record)) is not None and due <= min(now, purged_at - 1):
        layers.move(record, due)
    if purged_at <= now:
        record.sampled_until = None
        layers.end(record, purged_at, "purged", "its time in the sample is over")
    return record


def first_stays(layers: Layers, known_at: Ints, moves: Floats) -> Ints:
    """A row for each episode: the place in `LAYERS` where it starts, and when it leaves for the middle."""
    phases = known_at % layers.timescale.step
    stays = [
        _first_stay(layers, phase, importance_of(move, "short"))
        for phase, move in zip(phases.tolist(), moves.tolist(), strict=True)
    ]
    rows = np.array(stays, dtype=np.int64).reshape(-1, 2)
    rows[:, 1] += known_at - phases
    return rows


def layers_at(stays: Ints, now: int) -> Ints:
    """Places in `LAYERS`. In the middle layer an episode waits, as part of the sample."""
    return np.where(now < stays[:, 1], stays[:, 0], _MIDDLE)


@lru_cache(maxsize=64)
def _first_stay(layers: Layers, known_at: int, importance: float) -> tuple[int, int]:
    """Most moves are ordinary, and share one answer."""
    record = _new_record(layers, known_at, importance)
    return LAYERS.index(record.layer), layers.next_move(record) or 0


def _new_record(layers: Layers, known_at: int, importance: float) -> Record:
    record = Record(
        kind="episode",
        layer="short",
        time=known_at,
        known_at=known_at,
        since=known_at,
        importance=importance,
        sampled_until=known_at + REMEMBERED,
    )
    layers.place(record)
    return record
