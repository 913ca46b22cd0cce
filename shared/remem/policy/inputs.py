"""Turns strategies into the policy's third input, and lays the three streams side by side."""

from collections.abc import Sequence
from functools import cache
from typing import get_args

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.contracts.reasoning import SpeakerKind, Strategy
from remem.market.candles import Floats, Ints
from remem.market.state import FEATURES
from remem.market.timescale import Timescale

SPEAKER_KINDS: tuple[SpeakerKind, ...] = get_args(SpeakerKind)
_NUMBERS = ("stance", "recent_stance", "confidence", "disagreement", "age")
_EMBEDDING_WIDTH = 8

# Each kind of speaker has its own columns: what a rule's stance foretold says nothing of a model's.
STRATEGY_FEATURES = (
    *(f"{kind}_{name}" for kind in SPEAKER_KINDS for name in _NUMBERS),
    *(f"embedding_{index}" for index in range(_EMBEDDING_WIDTH)),
)
STREAMS = {"state": FEATURES, "memory": RECALL_FEATURES, "strategy": STRATEGY_FEATURES}
INPUTS = tuple(f"{stream}.{name}" for stream, names in STREAMS.items() for name in names)


def columns(*prefixes: str) -> Ints:
    """The positions of the inputs whose names start with any of `prefixes`."""
    return np.flatnonzero([name.startswith(prefixes) for name in INPUTS])


def in_force(strategies: Sequence[Strategy], times: Ints) -> Ints:
    """For each decision time, the index of one symbol's strategy that applies, or -1."""
    if not strategies:
        return np.full(len(times), -1, dtype=np.int64)
    starts, ends = np.array([(each.effective_at, each.expires_at) for each in strategies]).T
    order = np.argsort(starts, kind="stable")
    started = np.searchsorted(starts[order], times, "right")
    latest = order[started - 1]
    return np.where((started > 0) & (times < ends[latest]), latest, -1)


def llm_lean(strategy: Strategy) -> float:
    """How far a language model's verdicts lean, scaled by their record. Rules have no say of their own."""
    return strategy.credibility * strategy.recent_stance if strategy.speaker_kind == "llm" else 0.0


def embedding_source(strategy: Strategy) -> str | None:
    """Embeddings compare only when one embedder made them from one kind of speaker's words."""
    return f"{strategy.embedder} on {strategy.speaker_kind}" if strategy.embedding else None


def strategy_rows(
    strategies: Sequence[Strategy], times: Ints, timescale: Timescale, embedder: str | None
) -> Floats:
    """Rows of `STRATEGY_FEATURES`, NaN wherever there is nothing to say.

    Only embeddings whose `embedding_source` is `embedder` are let in.
    """
    used, which = np.unique(in_force(strategies, times), return_inverse=True)
    table = np.full((len(used), len(STRATEGY_FEATURES)), np.nan)
    for row, index in zip(table, used.tolist(), strict=True):
        if index >= 0:
            _describe(strategies[index], embedder, row)
    rows = table[which]
    ages = slice(len(_NUMBERS) - 1, -_EMBEDDING_WIDTH, len(_NUMBERS))
    rows[:, ages] = np.minimum((times[:, None] - rows[:, ages]) / timescale.horizon, 2)
    return rows


def _describe(strategy: Strategy, embedder: str | None, row: Floats) -> None:
    """The age column is left holding the debate's time."""
    verdict, first = strategy.verdict, SPEAKER_KINDS.index(strategy.speaker_kind) * len(_NUMBERS)
    numbers = verdict.stance, strategy.recent_stance, verdict.confidence, verdict.disagreement, strategy.time
    row[first : first + len(_NUMBERS)] = numbers
    if strategy.embedding and embedder and embedding_source(strategy) == embedder:
        row[-_EMBEDDING_WIDTH:] = np.array(strategy.embedding) @ _projection(len(strategy.embedding))


@cache
def _projection(width: int) -> Floats:
    """Fixed and narrow, so that an embedding cannot serve the network as a date stamp."""
    # Unlike Generator, RandomState promises the same numbers in every numpy release.
    return np.random.RandomState(width).standard_normal((width, _EMBEDDING_WIDTH))
