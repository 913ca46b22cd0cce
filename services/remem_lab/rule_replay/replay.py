"""Goes through past bars a span at a time: recall from the sample, the debates, and then promoted recall."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, Note
from remem.contracts.reasoning import Advice
from remem.debate.engine import DebateEngine
from remem.debate.evidence import Vectors as Embeddings
from remem.debate.schedule import Moment
from remem.market.candles import Bools, Floats, Ints
from remem.market.frame import FeatureFrame
from remem.market.slow import HISTORY_NEEDED_DAYS, SlowFrame
from remem.memory.index.arrays import ArrayIndex
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.index.spans import ABSENT
from remem.memory.recall import promoted_features, sample_features, state_vectors
from remem.memory.records import Record
from remem.memory.slow.memory import SlowMemory
from remem.policy.history import PolicyInputs
from remem.progress import Report
from remem.settings import Settings
from remem_lab.rule_replay.agenda import SymbolAgenda
from remem_lab.rule_replay.debates import Motion, RuleDebates
from remem_lab.rule_replay.episodes import Promoted, Sample
from remem_lab.rule_replay.sparse_memory import SparseMemory

_STEPS_A_SPAN = 240


class RuleReplay:
    def __init__(
        self,
        settings: Settings,
        engine: DebateEngine,
        embeddings: Embeddings,
        frames: Sequence[FeatureFrame],
        first: int,
    ) -> None:
        """Bars that close before `first` only fill memory."""
        self._settings, self._first, self._scale = settings, first, frames[0].timescale
        self._frames = sorted(frames, key=lambda frame: frame.symbol)
        self._memory = SparseMemory(settings.memory, self._scale)
        self._sample, self._promoted = Sample(self._memory), Promoted(self._memory)
        self._debates = RuleDebates(engine, settings.debate, self._memory, embeddings)
        cast = settings.debate.characters
        self._agendas = [SymbolAgenda(frame, first, engine, cast) for frame in self._frames]
        self._advice: dict[str, list[Advice]] = {frame.symbol: [] for frame in frames}

    def run(
        self,
        notes: Sequence[Note],
        days: Mapping[str, SlowFrame],
        wanted: Mapping[str, Bools],
        report: Report,
    ) -> dict[str, PolicyInputs]:
        """`wanted` marks the bars for which the policy asks memory."""
        self._memory.add_notes(notes)
        self._add_slow_side(days)
        recall = [np.full((len(frame), len(RECALL_FEATURES)), np.nan) for frame in self._frames]
        asked = [
            _with_rows(wanted[each.symbol], agenda.rows)
            for each, agenda in zip(self._frames, self._agendas, strict=True)
        ]
        boundaries = boundaries_of(self._frames)
        for done in range(0, len(boundaries), _STEPS_A_SPAN):
            report("Remembering and debating", done, len(boundaries))
            self._span(boundaries[done : done + _STEPS_A_SPAN], asked, recall)
        for frame, features in zip(self._frames, recall, strict=True):
            features[~wanted[frame.symbol]] = np.nan
        return {
            frame.symbol: PolicyInputs(frame, features, self._advice[frame.symbol])
            for frame, features in zip(self._frames, recall, strict=True)
        }

    def _add_slow_side(self, days: Mapping[str, SlowFrame]) -> None:
        traded = [days.get(frame.symbol) for frame in self._frames]
        grown = [each for each in traded if each is not None and len(each) >= HISTORY_NEEDED_DAYS]
        if grown:
            since = min(int(each.known_at[HISTORY_NEEDED_DAYS - 1]) for each in grown)
            memory = SlowMemory(ArrayIndex(), self._settings.slow.neighbours)
            memory.observe(days.values())
            for agenda, own in zip(self._agendas, traded, strict=True):
                if own is not None:
                    agenda.add_slow_side(own, memory, since)

    def _span(self, boundaries: Ints, asked: Sequence[Ints], recall: Sequence[Floats]) -> None:
        """Fills in `recall` for the rows that are asked about in those steps."""
        start, end = int(boundaries[0]), int(boundaries[-1]) + self._scale.step
        self._observe(int(boundaries[-1]))
        if end <= self._first:
            self._memory.advance(int(boundaries[-1]))
            return
        rows = [
            own[slice(*own.searchsorted(frame.known_at.searchsorted((start, end))))]
            for frame, own in zip(self._frames, asked, strict=True)
        ]
        pairs, ends = list(zip(self._frames, rows, strict=True)), np.cumsum([*map(len, rows)])
        queries = state_vectors(np.concatenate([frame.states[own] for frame, own in pairs]))
        known_at = np.concatenate([frame.known_at[own] for frame, own in pairs])
        as_of = known_at - known_at % self._scale.step
        found = self._sample.nearest(queries, as_of, neighbours := self._settings.memory.neighbours)
        features = np.zeros((len(queries), len(RECALL_FEATURES)))
        of_sample = np.transpose(sample_features(totals := self._sample.totals(found))).round(4)
        features[:, : of_sample.shape[1]] = of_sample
        features[too_few := totals.counts < neighbours] = np.nan

        reviews, motions = defaultdict[int, list[Moment]](list), defaultdict[int, list[Motion]](list)
        for agenda, own, last in zip(self._agendas, rows, ends, strict=True):
            for time, moment in agenda.reviews(start, end):
                reviews[time].append(moment)
            debates = agenda.between(start, end)
            places = last - len(own) + own.searchsorted(agenda.rows[debates])  # among the queries
            if len(places):
                topics = agenda.topics(debates, features[places])
                for place, (time, topic, signals) in zip(places, topics, strict=True):
                    precedents = partial(self._precedents, found, queries, place)
                    motions[time].append(Motion(topic, agenda.characters, signals, precedents))
        self._debate(boundaries.tolist(), reviews, motions)

        of_promoted = np.transpose(promoted_features(self._promoted.totals(queries, as_of))).round(4)
        features[~too_few, of_sample.shape[1] :] = of_promoted[~too_few]
        for table, own, part in zip(recall, rows, np.split(features, ends[:-1]), strict=True):
            table[own] = part

    def _observe(self, until: int) -> None:
        """The bars since memory's boundary. All the episodes that they complete arrive by `until`."""
        period = self._memory.boundary, until
        parts = [frame[slice(*frame.known_at.searchsorted(period, "right"))] for frame in self._frames]
        self._sample.move_on(self._memory.expect([*filter(len, parts)]))

    def _debate(
        self, boundaries: list[int], reviews: Mapping[int, list[Moment]], motions: Mapping[int, list[Motion]]
    ) -> None:
        """Memory stops at every boundary, so that it is known when each promoted episode came and went."""
        stops = set(boundaries)
        for time in sorted(stops | reviews.keys() | motions.keys()):
            if time in stops:
                self._memory.advance(time)
            if time in reviews:
                self._debates.review(time, reviews[time])
            for advice in self._debates.hold(time, motions[time]) if time in motions else ():
                self._advice[advice.verdict.symbol].append(advice)

    def _precedents(self, found: Neighbours, queries: Vectors, place: int) -> dict[Record, int]:
        episodes, record_of = self._sample.episodes, self._memory.record_of
        nearest = zip(*(each[place].tolist() for each in found), strict=True)
        sampled = {record_of(episodes[row]): squared for row, squared in nearest if squared < ABSENT}
        return sampled | self._promoted.nearest(queries[place])


def boundaries_of(frames: Sequence[FeatureFrame], first: int = 0) -> Ints:
    """Of the steps in which a bar closes, at or after `first`."""
    step = frames[0].timescale.step
    steps = [each.known_at[each.known_at >= first] // step for each in frames]
    firsts = [each[np.diff(each, prepend=-1) != 0] for each in steps]
    return np.asarray(np.unique(np.concatenate(firsts)) * step)


def _with_rows(marks: Bools, rows: Ints) -> Ints:
    """The rows that are marked, and those."""
    marks = marks.copy()
    marks[rows] = True
    return np.flatnonzero(marks)
