"""The trial over past rounds, all at once. Each part is worked out only when it is asked for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from remem.contracts.trial import EntrantKind, Lean, Stream, Words
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.memory.relative.recall import recall_rounds
from remem.progress import Report, silent
from remem.scoring.rounds import Scorecard
from remem.settings import Settings
from remem.times import NEVER
from remem.trial import network
from remem.trial.leans import leans_of
from remem.trial.names import unreserved
from remem.trial.rules import RECALL, VOTE, baselines, opinions, vote_of


class EntrantForecasts(NamedTuple):
    kind: EntrantKind
    forecasts: Floats
    """Over the trial's `rounds`."""


class ModelForecasts(NamedTuple):
    """What a language model said of the trial's `rounds`."""

    by_entrant: Mapping[str, Floats] = {}
    words: Sequence[Words] = ()


AskModel = Callable[["PastTrial"], ModelForecasts]


class PastTrial:
    def __init__(
        self,
        every_round: Rounds,
        start: int,
        scale: PanelScale,
        settings: Settings,
        report: Report = silent,
        ask_model: AskModel | None = None,
    ) -> None:
        """The rounds that begin before `start` are only learnt from."""
        self.every_round, self.rounds, self.scale = every_round, every_round.between(start, NEVER), scale
        self._settings, self._report, self._ask_model = settings, report, ask_model
        self._networks: dict[frozenset[Stream], Floats] = {}
        self._leans: dict[frozenset[Stream], list[Lean]] = {}
        self._recalls_as: PastTrial | None = None

    def under(self, settings: Settings) -> "PastTrial":
        """The same rounds with other characters or another seed, and without language models."""
        other = PastTrial(self.every_round, int(self.rounds.times[0]), self.scale, settings, self._report)
        other._recalls_as = self
        return other

    @cached_property
    def recalled(self) -> Floats:
        """Over `every_round`, from where the network's first fit reads it."""
        if self._recalls_as:
            return self._recalls_as.recalled
        self._report("Recalling the panel's precedents", 0, 1)
        return recall_rounds(self.every_round, int(self.rounds.times[0]) - network.LEARNT_FROM)

    @cached_property
    def words(self) -> Sequence[Words]:
        """What the network reads. Others may be put in their place before it is asked."""
        return self._said.words

    @cached_property
    def _said(self) -> ModelForecasts:
        return self._ask_model(self) if self._ask_model else ModelForecasts()

    def models(self) -> dict[str, EntrantForecasts]:
        return {name: EntrantForecasts("model", each) for name, each in self._said.by_entrant.items()}

    def baselines(self) -> dict[str, EntrantForecasts]:
        return {
            name: EntrantForecasts("baseline", each)
            for name, each in baselines(self.rounds, self.scale).items()
        }

    def learners(self, hidden: Collection[Stream] = ()) -> dict[str, EntrantForecasts]:
        """Memory, the network without the `hidden` streams, and the characters."""
        recalled = self.recalled[-len(self.rounds) :]
        spoken = opinions(self.rounds, recalled, self._settings.debate.characters)
        return {
            RECALL: EntrantForecasts("memory", recalled),
            network.NETWORK: EntrantForecasts("network", self.network(hidden)),
            **{
                unreserved(name, "character"): EntrantForecasts("character", each)
                for name, each in spoken.items()
            },
            VOTE: EntrantForecasts("character", vote_of(spoken)),
        }

    def network(self, hidden: Collection[Stream] = ()) -> Floats:
        """Each round is forecast by the newest fit that the live bot would have had."""
        if (key := frozenset(hidden)) not in self._networks:
            self._networks[key] = self._walk_forward(key)
        return self._networks[key]

    def leans(self, hidden: Collection[Stream]) -> list[Lean]:
        """None can be acted on where a bar lasts as long as a round."""
        if self.scale.interval >= self.scale.round:
            return []
        if (key := frozenset(hidden)) not in self._leans:
            card = Scorecard.of(self.rounds, forecasts := self.network(key))
            self._leans[key] = [*leans_of(self.rounds, forecasts, card, self.scale.interval, key)]
        return self._leans[key]

    def _walk_forward(self, hidden: frozenset[Stream]) -> Floats:
        times, forecasts = self.rounds.times, np.full(self.rounds.members.shape, np.nan)
        readings = network.RoundReadings(
            self.every_round, self.recalled, self._settings.debate.characters, self.words
        )
        cuts = network.cuts_until(int(times[0]), int(times[-1])).tolist()
        for done, (cut, end) in enumerate(zip(cuts, [*cuts[1:], NEVER], strict=True)):
            self._report("Fitting the ranking head", done, len(cuts))
            if fit := network.fitted(readings, cut, hidden, self._settings.training.seed):
                rows = slice(*times.searchsorted([cut, end]).tolist())
                forecasts[rows] = network.forecast(fit, readings.between(cut, end), hidden)
        return forecasts
