"""What the agent sees after a bar. The environment, backtests and the live bot all build it here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.reasoning import Advice
from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.state import FEATURES, horizon_vol
from remem.market.timescale import Timescale
from remem.policy.inputs import in_force

_AGES = np.arange(8)
"""Of the bars that it sees one by one. 0 has just closed."""
STATE_FEATURES = (*FEATURES, *(f"bar_{kind}_{age}" for kind in ("return", "volume") for age in _AGES))
LIMIT = 10.0


class EmbeddingSpace(NamedTuple):
    """The vectors that one embedder makes."""

    name: str
    width: int

    @classmethod
    def commonest(cls, advice: Iterable[Advice]) -> "EmbeddingSpace":
        """Where nothing was embedded, the stream is a single zero."""
        counts = Counter(cls(each.embedder, len(each.embedding)) for each in advice if each.embedding)
        return counts.most_common(1)[0][0] if counts else cls("", 1)

    def made(self, advice: Advice) -> bool:
        return advice.embedder == self.name and len(advice.embedding or ()) == self.width


class Observations(NamedTuple):
    """A row for each bar. What is missing is zero."""

    ready: Bools
    """False until there are enough bars for a state. The agent does not act on such a bar."""
    state: Floats
    memory: Floats
    embeddings: Floats
    """A row for each verdict, since one stands for many bars."""
    verdict: Ints
    """Which row of `embeddings` applies."""


def observe(
    candles: Candles,
    rows: slice,
    states: Floats,
    recall: Floats,
    advice: Sequence[Advice],
    embedder: EmbeddingSpace,
) -> Observations:
    """`states` and `recall` are those of `rows`. Vectors from another embedder count as missing."""
    used, verdict = np.unique(
        in_force(advice, candles.open_time[rows] + candles.interval), return_inverse=True
    )
    embeddings = np.zeros((len(used), embedder.width))
    for embedding, index in zip(embeddings, used.tolist(), strict=True):
        if index >= 0 and embedder.made(advice[index]):
            embedding[:] = advice[index].embedding
    state = np.hstack([states, _latest_bars(candles, rows, states)])
    return Observations(~np.isnan(states[:, 0]), _bounded(state), _bounded(recall), embeddings, verdict)


def _latest_bars(candles: Candles, rows: slice, states: Floats) -> Floats:
    """The paper's raw price and volume, freed of their scale so that one agent can trade any symbol.

    Returns are in trailing volatilities, and volumes are relative to the mean of these bars.
    """
    scale = Timescale(candles.interval)
    bars = np.maximum(np.arange(rows.start, rows.stop)[:, None] - _AGES, 0)
    returns = np.log(candles.close[bars] / candles.close[np.maximum(bars - 1, 0)])
    bar_vol = horizon_vol(states, scale) / np.sqrt(scale.horizon_bars)
    volumes = candles.volume[bars]
    usual = volumes.mean(axis=1, keepdims=True)
    relative = np.divide(volumes, usual, out=np.ones(volumes.shape), where=usual > 0)
    return np.hstack([returns / bar_vol[:, None], relative - 1]).round(4)


def _bounded(values: Floats) -> Floats:
    return np.nan_to_num(values).clip(-LIMIT, LIMIT)
