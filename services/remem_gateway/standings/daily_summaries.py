"""Completes a daily summary with the leaderboard's ranking, which the executor cannot know."""

import math
import time

from remem.contracts.executor import MAIN, Event
from remem.contracts.peers import Peers
from remem.times import DAY, iso
from remem_gateway.optional_calls import if_available
from remem_gateway.standings.leaderboard import Leaderboard
from remem_gateway.standings.ranked import RankedPerformance, in_rank_order

BETWEEN_RANKINGS_S = 2.0
"""A fast replay ends many days a second, and ranking each would slow it."""
_PATIENCE_S = 15.0
_MOST_NAMED = 10


class DailySummaries:
    def __init__(self, peers: Peers, leaderboard: Leaderboard) -> None:
        self._peers, self._leaderboard = peers, leaderboard
        self._ranked_at_s = -math.inf

    async def complete(self, event: Event) -> Event:
        """The leaderboard is of the present, so a summary that is read a day late stays without a ranking."""
        if event.kind != "day" or time.monotonic() < self._ranked_at_s + BETWEEN_RANKINGS_S:
            return event
        board = await if_available(self._leaderboard.compare(2, curves=0), _PATIENCE_S)
        self._ranked_at_s = time.monotonic()
        if not (board and (ranking := ranking_of(board)) and board.times[-1] < event.time + DAY):
            return event
        await if_available(self._peers.executor.extend_event(event.id, ranking))
        return event.model_copy(update={"text": f"{event.text} {ranking}"})


def ranking_of(board: RankedPerformance) -> str:
    """The best and `main`. Empty if none is ranked, as while the feed does not answer."""
    ranked = [(each.portfolio, each.shared) for each in in_rank_order(board.standings) if each.shared]
    if not (ranked and board.shared_since):
        return ""
    named = [
        f"{shared.rank}. {name} {round(100 * shared.lead, 2) + 0.0:+.2f}"
        for place, (name, shared) in enumerate(ranked)
        if place < _MOST_NAMED or name == MAIN
    ]
    others = f"; and {len(ranked) - len(named)} more" if len(ranked) > len(named) else ""
    period = f"from {iso(board.shared_since)} to {iso(board.times[-1])}"
    return f"Ranked by lead over the yardstick {period}, in points: {'; '.join(named)}{others}."
