"""The slow episodes in memory's file. None ever changes, so a symbol's new ones are one row of columns."""

import numpy as np

from remem.market.feature_sets import SLOW_SET
from remem.memory.slow.episodes import SlowEpisodes
from remem.memory.slow.memory import SlowMemory
from remem.runtime.database import Database

SLOW_MIGRATION = """
    CREATE TABLE slow_episodes (
        symbol TEXT NOT NULL, feature_set TEXT NOT NULL,
        times BLOB NOT NULL, known_at BLOB NOT NULL, states BLOB NOT NULL, outcomes BLOB NOT NULL
    );
"""
_WHOLE, _REAL = "<i8", "<f8"


class SlowStore:
    """Callers hold the transaction."""

    def __init__(self, database: Database, memory: SlowMemory) -> None:
        """Fills an empty `memory` from the file."""
        self._database, self._memory = database, memory
        memory.symbols = database.get("slow_symbols", [])
        rows = database.execute("SELECT symbol, times, known_at, states, outcomes FROM slow_episodes")
        memory.add(SlowEpisodes.join([_unpack(*row) for row in rows]))
        self._unsaved: list[SlowEpisodes] = []
        memory.watchers.append(self._unsaved.append)

    def save(self) -> None:
        if self._unsaved:
            new = SlowEpisodes.join(self._unsaved)
            rows = [_pack(new[new.symbol == symbol]) for symbol in np.unique(new.symbol)]
            self._database.executemany("INSERT INTO slow_episodes VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._database.put("slow_symbols", self._memory.symbols)
            self._database.after_commit(self._unsaved.clear)


def _pack(episodes: SlowEpisodes) -> tuple[object, ...]:
    times = (column.astype(_WHOLE).tobytes() for column in (episodes.time, episodes.known_at))
    numbers = (column.astype(_REAL).tobytes() for column in (episodes.states, episodes.outcomes))
    return str(episodes.symbol[0]), SLOW_SET, *times, *numbers


def _unpack(symbol: str, times: bytes, known_at: bytes, states: bytes, outcomes: bytes) -> SlowEpisodes:
    count = len(times) // np.dtype(_WHOLE).itemsize
    return SlowEpisodes(
        symbol=np.full(count, symbol),
        time=np.frombuffer(times, np.dtype(_WHOLE)),
        known_at=np.frombuffer(known_at, np.dtype(_WHOLE)),
        states=np.frombuffer(states, np.dtype(_REAL)).reshape(count, -1),
        outcomes=np.frombuffer(outcomes, np.dtype(_REAL)).reshape(count, -1),
    )
