"""What the policy is trained on: its inputs at sampled bars, and what followed them."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.market.frame import FeatureFrame
from remem.market.instruments import InstrumentHistory
from remem.market.state import FEATURES
from remem.policy.history import PolicyInputs
from remem.policy.inputs import STREAMS, advice_rows, embedding_source
from remem.portfolio.broker import one_way_cost_bps
from remem.settings import Settings

_SAMPLES_A_HORIZON = 16


@dataclass(frozen=True, eq=False)
class Samples:
    """In order of time."""

    times: Ints
    symbol: Ints
    inputs: Floats
    return_z: Floats
    log_vol_ratio: Floats
    step_return: Floats
    """From the open after this bar to the open after the symbol's next sample: what a position earns."""
    cost_bps: Floats

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def states(self) -> Floats:
        return self.inputs[:, : len(FEATURES)]

    @property
    def streams(self) -> list[Floats]:
        return np.split(self.inputs, np.cumsum([len(names) for names in STREAMS.values()])[:-1], axis=1)

    def horizons(self, horizon: int) -> int:
        """How many separate horizons the samples fall in."""
        return len(np.unique(self.times // horizon))

    def split(self, time: int, horizon: int) -> tuple[Self, Self]:
        """Before and from `time`. Samples whose outcome would reach past it are purged."""
        return self[: self.times.searchsorted(time - horizon, "right")], self.since(time)

    def since(self, time: int) -> Self:
        return self[self.times.searchsorted(time) :]


def sampled(frame: FeatureFrame) -> Bools:
    """Neighbouring bars share nearly all of their outcome, so only some are worth training on."""
    scale = frame.timescale
    stride = max(1, scale.horizon_bars // _SAMPLES_A_HORIZON)
    bar_numbers = frame.candles.open_time // scale.interval
    return np.asarray(bar_numbers % stride == 0)


def main_embedder(streams: list[PolicyInputs]) -> str | None:
    """The commonest source of embeddings, preferring a language model's words to the rules' fixed texts."""
    advice = [each for one in streams for each in one.advice if each.embedding]
    spoken = [each for each in advice if each.speaker_kind == "llm"] or advice
    uses = Counter(map(embedding_source, spoken))
    return max(uses, key=uses.__getitem__, default=None)


def collect(streams: list[PolicyInputs], settings: Settings, embedder: str | None) -> Samples:
    parts = [_of_symbol(number, one, settings, embedder) for number, one in enumerate(streams)]
    places = np.argsort(np.argsort(np.concatenate([part.times for part in parts]), kind="stable"))
    shapes = (getattr(parts[0], field.name) for field in fields(Samples))
    joined = Samples(*(np.empty((len(places), *each.shape[1:]), each.dtype) for each in shapes))
    while parts:  # each is freed once it is in its place, as they can be large
        part = parts.pop()
        places, own = np.split(places, [len(places) - len(part)])
        for field in fields(Samples):
            getattr(joined, field.name)[own] = getattr(part, field.name)
    return joined


def _of_symbol(number: int, streams: PolicyInputs, settings: Settings, embedder: str | None) -> Samples:
    frame = streams.frame
    outcomes = frame.outcomes(np.flatnonzero(sampled(frame)))
    index = outcomes.index
    times = frame.known_at[index]
    step_return = np.zeros(len(index))
    joined = np.diff(times) < frame.timescale.horizon
    step_return[:-1] = np.diff(np.log(frame.candles.open[index + 1])) * joined
    ticks = InstrumentHistory(frame.candles).tick_sizes[index]
    advice = advice_rows(streams.advice, times, frame.timescale, embedder)
    return Samples(
        times=times,
        symbol=np.full(len(index), number),
        inputs=np.concatenate([frame.states[index], streams.recall[index], advice], axis=1),
        return_z=outcomes.return_z,
        log_vol_ratio=outcomes.log_vol_ratio,
        step_return=step_return,
        cost_bps=one_way_cost_bps(settings.broker, ticks, frame.candles.close[index]),
    )
