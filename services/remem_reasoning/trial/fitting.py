"""The child process's side of fitting the trial's networks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from remem.contracts.trial import PanelRound, Stream, Words
from remem.market.panel import Rounds
from remem.memory.relative.recall import recall_rounds
from remem.policy.ranking.network import RankingNetwork
from remem.settings.reasoning import Character
from remem.trial.network import LEARNT_FROM, RoundReadings, fitted

ROUND_PAGE = TypeAdapter(list[PanelRound])


@dataclass(frozen=True)
class FitJob:
    """Its rounds and words are JSON, which the service can hand over without holding up its loop."""

    cut: int
    round_pages: Sequence[bytes]
    words: Sequence[str]
    characters: Sequence[Character]
    seed: int
    variants: Sequence[frozenset[Stream]]


def fit_variants(job: FitJob) -> list[RankingNetwork | None]:
    """It has a whole round's time, so it runs at a low priority."""
    if hasattr(os, "nice"):
        os.nice(10)
    rounds = Rounds.of_messages([each for page in job.round_pages for each in ROUND_PAGE.validate_json(page)])
    words = [Words.model_validate_json(each) for each in job.words]
    readings = RoundReadings(rounds, recall_rounds(rounds, job.cut - LEARNT_FROM), job.characters, words)
    return [fitted(readings, job.cut, hidden, job.seed) for hidden in job.variants]
