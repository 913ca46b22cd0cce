"""Turns advice into the policy's third input, and lays the three streams side by side."""

from collections.abc import Sequence
from functools import cache
from typing import get_args

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.contracts.reasoning import Advice, SpeakerKind
from remem.market.candles import Floats, Ints
from remem.market.state import FEATURES
from remem.market.timescale import Timescale

SPEAKER_KINDS: tuple[SpeakerKind, ...] = get_args(SpeakerKind)
_NUMBERS = ("stance", "recent_stance", "confidence", "disagreement", "age")
_EMBEDDING_WIDTH = 8
_OLDEST_HORIZONS = 2

# Each kind of speaker has its own columns: what a rule's stance foretold says nothing of a model's.
ADVICE_FEATURES = (
    *(f"{kind}_{name}" for kind in SPEAKER_KINDS for name in _NUMBERS),
    *(f"embedding_{index}" for index in range(_EMBEDDING_WIDTH)),
)
STREAMS = {"state": FEATURES, "memory": RECALL_FEATURES, "strategy": ADVICE_FEATURES}
INPUTS = tuple(f"{stream}.{name}" for stream, names in STREAMS.items() for name in names)


def columns(*prefixes: str) -> Ints:
    """The positions of the inputs whose names start with any of `prefixes`."""
    return np.flatnonzero([name.startswith(prefixes) for name in INPUTS])


def in_force(advice: Sequence[Advice], times: Ints) -> Ints:
    """For each decision time, the index of one symbol's advice that applies, or -1."""
    if not advice:
        return np.full(len(times), -1, dtype=np.int64)
    starts, ends = np.array([(each.effective_at, each.expires_at) for each in advice]).T
    order = np.argsort(starts, kind="stable")
    started = np.searchsorted(starts[order], times, "right")
    latest = order[started - 1]
    return np.where((started > 0) & (times < ends[latest]), latest, -1)


def llm_stance(advice: Advice) -> float:
    """How far a language model's verdicts lean, scaled by their record. Rules have no say of their own."""
    return advice.credibility * advice.recent_stance if advice.speaker_kind == "llm" else 0.0


def embedding_source(advice: Advice) -> str | None:
    """Embeddings compare only when one embedder made them from one kind of speaker's words."""
    return f"{advice.embedder} on {advice.speaker_kind}" if advice.embedding else None


def advice_rows(advice: Sequence[Advice], times: Ints, timescale: Timescale, embedder: str | None) -> Floats:
    """Rows of `ADVICE_FEATURES`, NaN wherever there is nothing to say.

    Only embeddings whose `embedding_source` is `embedder` are let in.
    """
    used, which = np.unique(in_force(advice, times), return_inverse=True)
    table = np.full((len(used), len(ADVICE_FEATURES)), np.nan)
    for row, index in zip(table, used.tolist(), strict=True):
        if index >= 0:
            _describe(advice[index], embedder, row)
    rows = table[which]
    ages = slice(len(_NUMBERS) - 1, -_EMBEDDING_WIDTH, len(_NUMBERS))
    debated_at = rows[:, ages]
    rows[:, ages] = np.minimum((times[:, None] - debated_at) / timescale.horizon, _OLDEST_HORIZONS)
    return rows


def _describe(advice: Advice, embedder: str | None, row: Floats) -> None:
    """The age column is left holding the debate's time."""
    verdict, first = advice.verdict, SPEAKER_KINDS.index(advice.speaker_kind) * len(_NUMBERS)
    numbers = verdict.stance, advice.recent_stance, verdict.confidence, verdict.disagreement, advice.time
    row[first : first + len(_NUMBERS)] = numbers
    if advice.embedding and embedder and embedding_source(advice) == embedder:
        row[-_EMBEDDING_WIDTH:] = np.array(advice.embedding) @ _projection(len(advice.embedding))


@cache
def _projection(width: int) -> Floats:
    """Fixed and narrow, so that an embedding cannot serve the network as a date stamp."""
    # Unlike Generator, RandomState promises the same numbers in every numpy release.
    return np.random.RandomState(width).standard_normal((width, _EMBEDDING_WIDTH))
