"""A relative episode as other services see it."""

import numpy as np

from remem.contracts.memory import MemoryDetail, RelativeOutcome
from remem.market.candles import Floats
from remem.market.panel import PANEL_FEATURES, PanelScale
from remem.memory.layers import Layers
from remem.memory.recall import OUTCOME_STEPS
from remem.memory.relative.ageing import aged_record
from remem.memory.relative.episodes import RelativeColumns
from remem.memory.views import detail_of
from remem.times import interval_name

_LAST_ROUND = PANEL_FEATURES.index("return_4h")
_PARTS = ((0.4, "top tenth", "bottom tenth"), (0.25, "top quarter", "bottom quarter"))


def relative_detail(episodes: RelativeColumns, row: int, layers: Layers, now: int) -> MemoryDetail:
    log_return, move = episodes.outcomes[row].tolist()
    outcome = RelativeOutcome(
        log_return=log_return, return_z=move, rank=episodes.ranks.item(row) / OUTCOME_STEPS
    )
    record, state = aged_record(layers, episodes, row, now), episodes.states[row]
    before = _before(state, PanelScale(layers.timescale.interval))
    record.text = f"{record.symbols[0]} had {before}, and then ranked in the {_part(outcome.rank)}."
    detail = detail_of(record, layers, now)
    own = {"timescale": "relative", "state": state.tolist(), "relative_outcome": outcome}
    return MemoryDetail(memory=detail.memory.model_copy(update=own), history=detail.history)


def _before(state: Floats, scale: PanelScale) -> str:
    """The latest round's return, and whichever other one stands out most."""
    spans = [interval_name(bars * scale.bar) for bars in scale.return_bars]
    sizes = np.abs(state[: len(spans)])
    sizes[_LAST_ROUND] = -1
    verbs, other = np.where(state < 0, "lagged", "led"), int(sizes.argmax())
    return (
        f"{verbs[_LAST_ROUND]} the panel by {abs(state[_LAST_ROUND]):.1f} deviations over "
        f"{spans[_LAST_ROUND]} and {verbs[other]} it by {sizes[other]:.1f} over {spans[other]}"
    )


def _part(rank: float) -> str:
    for beyond, above, below in _PARTS:
        if abs(rank) > beyond:
            return above if rank > 0 else below
    return "upper half" if rank > 0 else "lower half" if rank < 0 else "middle"
