"""Track records: a character's weights its vote, and a speaker's sets its credibility."""

import math
from dataclasses import dataclass

_PRIOR_CALLS = 20
_CALL_DECAY = 0.998
_SKILL = 0.2
"""The correlation of a skilled speaker. A record above half of it raises credibility."""
_BLOCK_DECAY = 0.997
"""For each horizon: a record fades over about two months at the base horizon."""
_LARGEST_Z = 3.0


@dataclass(slots=True)
class TrackRecord:
    """Counts the calls that took a side and met a move large enough to judge."""

    calls: int = 0
    right: int = 0
    recent_right: float = 0.0
    recent_wrong: float = 0.0

    def add(self, right: bool) -> None:
        self.calls += 1
        self.right += right
        self.recent_right = self.recent_right * _CALL_DECAY + right
        self.recent_wrong = self.recent_wrong * _CALL_DECAY + (not right)

    @property
    def weight(self) -> float:
        """The recent odds of being right, drawn towards even while the record is short."""
        odds = (self.recent_right + _PRIOR_CALLS) / (self.recent_wrong + _PRIOR_CALLS)
        return round(min(max(odds, 0.25), 4.0), 4)


@dataclass(slots=True)
class Skill:
    """The correlation of stances with the returns that followed, and its sampling error.

    Calls overlap in time and symbols move together, so the error comes from sums over blocks of one
    horizon and the products of neighbouring blocks (Hansen and Hodrick), not from the count of calls.
    """

    count: float = 0.0
    products: float = 0.0
    stance_squares: float = 0.0
    return_squares: float = 0.0
    variance: float = 0.0
    block: int = 0
    block_sum: float = 0.0
    previous_sum: float = 0.0

    def add(self, block: int, stance: float, return_z: float) -> None:
        if block > self.block:
            self._open(block)
        move = min(max(return_z, -_LARGEST_Z), _LARGEST_Z)
        self.count += 1
        self.products += stance * move
        self.block_sum += stance * move
        self.stance_squares += stance**2
        self.return_squares += move**2

    def _open(self, block: int) -> None:
        self.variance = self._variance() * _BLOCK_DECAY**2
        self.previous_sum = self.block_sum if block == self.block + 1 else 0.0
        self.block, self.block_sum = block, 0.0
        self.count *= _BLOCK_DECAY
        self.products *= _BLOCK_DECAY
        self.stance_squares *= _BLOCK_DECAY
        self.return_squares *= _BLOCK_DECAY

    def _variance(self) -> float:
        return self.variance + self.block_sum * (self.block_sum + 2 * self.previous_sum)

    @property
    def credibility(self) -> float:
        """Twice the probability that the speaker is skilled rather than guessing, from even odds."""
        scale = self.stance_squares * self.return_squares
        if scale == 0:
            return 1.0
        correlation = self.products / math.sqrt(scale)
        squared_error = max(self._variance() / scale, 1 / self.count)
        log_odds = _SKILL * (correlation - _SKILL / 2) / squared_error
        return round(1 + math.tanh(log_odds / 2), 4)
