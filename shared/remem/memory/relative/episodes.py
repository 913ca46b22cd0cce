"""Relative episodes, as columns. They are made from rounds alone, and can always be made again."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.contracts.memory import PrecedentSummary
from remem.errors import UserError
from remem.market.candles import Floats, Ints
from remem.market.panel import Rounds
from remem.memory.episodes import EpisodeColumns
from remem.memory.relative.recall import RelativeEpisodes, mean_ranks
from remem.times import DAY, HOUR

# An id is made of the round's time and the coin's place in it. So ids rise as a backtest's rows do, and
# ties fall the same way. They lie above the slow episodes', and under the 2**33 of `ArrayIndex`.
_ID_OF_1970, _MOST_COINS, _SHORTEST_ROUND = 7_300_000_000, 2_000, 4 * HOUR
RELATIVE_IDS = range(6_050_000_000, 2**33)

_CITED = 5


@dataclass(frozen=True, eq=False)
class RelativeColumns(EpisodeColumns):
    """In order of id. `states` has `PANEL_FEATURES`, and `outcomes` a log return and that over volatility."""

    ids: Ints
    ranks: Ints
    """As in `RelativeEpisodes`."""

    @classmethod
    def of(cls, rounds: Rounds) -> Self:
        episodes = RelativeEpisodes.of(rounds)
        cells, times = (episodes.rows, episodes.coins), rounds.times[episodes.rows]
        places = rounds.members.cumsum(axis=1)[cells] - 1
        if (places >= _MOST_COINS).any():
            raise UserError(f"Memory holds rounds of at most {_MOST_COINS:,} coins. Give the panel fewer.")
        return cls(
            symbol=np.array(rounds.symbols, dtype=object)[episodes.coins],
            time=times,
            known_at=episodes.known_at,
            states=np.nan_to_num(rounds.states[cells]),
            outcomes=np.column_stack([rounds.returns[cells], rounds.outcomes[cells]]),
            ids=_ID_OF_1970 + times // _SHORTEST_ROUND * _MOST_COINS + places,
            ranks=episodes.ranks,
        )

    @property
    def moves(self) -> Floats:
        """In deviations."""
        return self.outcomes[:, 1]

    def row_of(self, memory_id: int) -> int | None:
        row = int(self.ids.searchsorted(memory_id))
        return row if row < len(self) and self.ids[row] == memory_id else None

    def summary(self, nearest: Ints) -> PrecedentSummary:
        """Of one search's rows, nearest first. It cites one from a day, as a day is mostly one event."""
        firsts = np.unique(self.time[nearest] // DAY, return_index=True)[1]
        cited = nearest[np.sort(firsts)[:_CITED]]
        return PrecedentSummary(
            features=mean_ranks(self.ranks[nearest][None]).tolist(), ids=self.ids[cited].tolist()
        )


def period_of(memory_id: int) -> tuple[int, int]:
    """The round of this episode is the only one to begin at or after the first time and before the second."""
    start = (memory_id - _ID_OF_1970) // _MOST_COINS * _SHORTEST_ROUND
    return start, start + _SHORTEST_ROUND
