"""Passes the network's forecasts on to `hybrid`, while their record shows that they pay for their trades."""

from collections.abc import Collection, Iterator

import numpy as np

from remem.contracts.trial import Lean, Stream
from remem.market.candles import Floats
from remem.market.panel import Rounds
from remem.scoring.rounds import Scorecard, better_half
from remem.scoring.skill import proven_fees_bps


def leans_of(
    rounds: Rounds, forecasts: Floats, card: Scorecard, interval: int, hidden: Collection[Stream]
) -> Iterator[Lean]:
    """For each of the rounds, by the part of `card` that was known when it began.

    A forecast applies from the next bar of `interval`. So what each round's first bar gained does not count:
    a bounce between bid and ask is all in that.
    """
    known = (card.times + rounds.length).searchsorted(rounds.times, "right")
    fees = np.append(0, proven_fees_bps(card))[known]
    for row in np.flatnonzero((fees > 0) & ~np.isnan(forecasts).all(axis=1)).tolist():
        time, members = rounds.times.item(row), rounds.members[row]
        is_better = better_half(forecasts[row : row + 1], members[None])[0]
        yield Lean(
            hidden=sorted(hidden),
            time=time,
            effective_at=time + interval,
            expires_at=time + interval + rounds.length,
            better=[rounds.symbols[coin] for coin in np.flatnonzero(is_better)],
            worse=[rounds.symbols[coin] for coin in np.flatnonzero(members & ~is_better)],
            pays_up_to_bps=round(fees.item(row), 2),
        )
