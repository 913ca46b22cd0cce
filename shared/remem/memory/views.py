"""Records as other services see them."""

import math
from functools import lru_cache

from remem.contracts.memory import Matches, Memory, MemoryDetail, MemoryEvent, Outcome, Score, Search, Weights
from remem.market.regime import REGIMES, regime_of, slow_regime
from remem.memory.layers import FULL_IMPORTANCE, Layers
from remem.memory.records import Record

BY_LIKENESS = Weights(recency=0, importance=0)


def total_of(recency: float, relevancy: float, importance: float, weights: Weights) -> float:
    """`importance` is in points, from 0 to 100."""
    share = importance / FULL_IMPORTANCE
    return weights.recency * recency + weights.relevancy * relevancy + weights.importance * share


def score_of(recency: float, relevancy: float, importance: float, weights: Weights) -> Score:
    total = total_of(recency, relevancy, importance, weights)
    return Score(recency=recency, relevancy=relevancy, importance=importance / FULL_IMPORTANCE, total=total)


def memory_of(record: Record, layers: Layers, time: int, score: Score | None = None) -> Memory:
    text, state, outcome = _episode_view(record) if record.result else (record.text, None, None)
    return Memory(
        id=record.id,
        kind=record.kind,
        layer=record.layer,
        time=record.time,
        known_at=record.known_at,
        text=text,
        importance=layers.scores(record, time)[1] if record.live else record.importance,
        symbols=list(record.symbols),
        character=record.character,
        source=record.source,
        timescale="slow" if record.slow else "fast",
        state=state,
        outcome=outcome,
        action=record.action,
        reward=record.reward,
        live=record.live,
        score=score,
        kept_until=layers.next_move(record) if record.kind == "note" else None,
        part_of=record.part_of,
    )


def whole_memory_of(record: Record, layers: Layers, time: int, score: Score | None = None) -> Memory:
    """For the user, who is shown a long note in full. A character is shown passages."""
    memory = memory_of(record, layers, time, score)
    return memory.model_copy(update={"text": record.whole}) if record.whole else memory


def matches_of(search: Search, page: list[Memory], total: int, time: int) -> Matches:
    end = search.skip + search.limit
    return Matches(items=page, next_cursor=end if end < total else None, total=total, searched_at=time)


def detail_of(record: Record, layers: Layers, time: int) -> MemoryDetail:
    events = [(record.known_at, "created", ""), *record.history]
    return MemoryDetail(
        memory=whole_memory_of(record, layers, time),
        history=[MemoryEvent(time=at, event=event, detail=detail) for at, event, detail in events],
    )


@lru_cache(maxsize=2048)
def _episode_view(record: Record) -> tuple[str, list[float], Outcome]:
    """The parts that never change. The text names no symbol, date or price."""
    if record.state is None or record.result is None:
        raise ValueError(f"memory {record.id} is not an episode")
    result = record.result
    if record.slow:
        opening = f"For weeks the market had been {slow_regime(record.state)}. In the next week"
    else:
        opening = f"The market was {REGIMES[int(regime_of(record.state))]}. Then"
    text = (
        f"{opening} the price "
        f"{'rose' if result.log_return > 0 else 'fell'} {abs(result.return_z):.1f} deviations, "
        f"with a deepest dip of {result.drawdown_z:.1f}, "
        f"on {math.exp(result.log_vol_ratio):.1f} times the usual volatility."
    )
    return text, record.state.tolist(), Outcome(**result._asdict())
