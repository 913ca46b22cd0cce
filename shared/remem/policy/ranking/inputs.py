"""The ranking head's three streams, for each coin of some rounds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from remem.contracts.trial import Stream, Words
from remem.market.candles import Floats, Ints
from remem.market.panel import PANEL_FEATURES, Rounds
from remem.scoring.rounds import centred_ranks, ranks_among

EMBEDDING_WIDTH = 64
STATE, MEMORY = slice(0, len(PANEL_FEATURES)), slice(len(PANEL_FEATURES), len(PANEL_FEATURES) + 1)
VERDICTS = slice(MEMORY.stop, MEMORY.stop + 2)
"""The characters' vote, and a language model's score."""
EMBEDDING = slice(VERDICTS.stop, VERDICTS.stop + EMBEDDING_WIDTH)
STRATEGY, WIDTH = slice(VERDICTS.start, EMBEDDING.stop), EMBEDDING.stop

_COLUMNS: dict[Stream, slice] = {"memory": MEMORY, "strategy": STRATEGY, "embedding": EMBEDDING}
_LARGEST_STATE = 4.0


@dataclass(frozen=True, eq=False)
class RankingInputs:
    """A row for each coin and round. Each value is less its round's mean, and so is no date stamp."""

    rows: Ints
    coins: Ints
    """Where each is in its `Rounds`."""
    values: Floats
    """0 where something is missing or hidden."""

    @classmethod
    def of(
        cls,
        rounds: Rounds,
        recalled: Floats,
        vote: Floats,
        words: Sequence[Words],
        hidden: Collection[Stream] = (),
    ) -> Self:
        """`words` are all of one source."""
        cells = rows, coins = np.nonzero(rounds.members)
        values = np.zeros((len(rows), WIDTH))
        values[:, STATE] = np.nan_to_num(rounds.states[cells]).clip(-_LARGEST_STATE, _LARGEST_STATE)
        values[:, MEMORY] = _less_the_mean(recalled)[cells][:, None]
        values[:, VERDICTS.start] = ranks_among(vote, rounds.members)[cells]
        times = rounds.times[rows]
        for said in words:
            first, end = times.searchsorted([said.time, said.time + 1])
            if first < end:
                symbols = [rounds.symbols[coin] for coin in coins[first:end]]
                values[first:end, VERDICTS.start + 1 :] = _spoken(said, symbols)
        for stream in hidden:
            values[:, _COLUMNS[stream]] = 0
        return cls(rows, coins, values)


def narrowed(embedding: Sequence[float]) -> list[float]:
    """An embedding of any width as `Words` holds it."""
    return list((np.array(embedding) @ _projection(len(embedding))).round(3).tolist())


def _spoken(said: Words, symbols: Sequence[str]) -> Floats:
    scores = centred_ranks(np.array([[said.scores.get(symbol, np.nan) for symbol in symbols]]))
    missing = [np.nan] * EMBEDDING_WIDTH
    embeddings = np.array([said.embeddings.get(symbol, missing) for symbol in symbols])
    return np.column_stack([np.nan_to_num(scores).T, _less_the_mean(embeddings.T).T])


def _less_the_mean(values: Floats) -> Floats:
    counts = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)
    return np.asarray(np.nan_to_num(values - np.nansum(values, axis=1, keepdims=True) / counts).round(6))


@cache
def _projection(width: int) -> Floats:
    # Unlike Generator, RandomState promises the same numbers in every numpy release.
    return np.random.RandomState(width).standard_normal((width, EMBEDDING_WIDTH))
