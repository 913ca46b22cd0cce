"""Refine: memory edits itself. No rule here looks at whether an outcome was a gain or a loss.

An edit hides memories from the characters and from the promoted episodes. It never takes an episode out
of the unbiased sample, and never touches a pinned one or what a user gave.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from statistics import fmean

import numpy as np

from remem.contracts.memory import USERS_KINDS, Edit, Note, Operation
from remem.market.regime import REGIMES, regime_of
from remem.memory.notes import note_record, words
from remem.memory.pins import event_side, event_size
from remem.memory.records import EpisodeOutcome, Record
from remem.memory.repository import MemoryRepository

REPEATS = 5
MISSES = 5
_MISSES_PER_HIT = 3
_CONDENSE_AFTER_DAYS = 30
_MERGE_WITHIN_DAYS = 2
_SHARED_WORDS = 0.8
_NEGATIONS = frozenset(words("no not never t without denies denied false fake"))
# A sentiment reading is a dated fact: the same words on another day are another fact.
_MERGED_KINDS = ("headline", "reflection", "feedback")
_PAST_TENSE = {"merge": "merged", "condense": "condensed", "retire": "retired"}


class Refiner:
    def __init__(self, repository: MemoryRepository) -> None:
        self._repository, self._layers = repository, repository.layers
        self.last_id = 0
        self._fresh: dict[int, Record] = {}
        self._promoted: dict[int, Record] = {}
        self._misleading: dict[int, Record] = {}
        repository.watchers.append(self._notice)

    def refine(self, time: int) -> list[Edit]:
        return [
            *self._retire(time),
            *self._merge_notes(time),
            *self._merge_episodes(time),
            *self._condense(time),
        ]

    def undo(self, edit: Edit, removed: list[Record], time: int) -> Edit:
        """Bring back what an edit removed, with the scores it had then, and drop the lesson it wrote."""
        for record in removed:
            record.ended_at, record.protected, record.since = None, True, max(record.since, time)
            if record.kind == "note":  # the first release merged these too
                record.renewed_at = time
            record.log(time, "restored", f"edit {edit.id} was undone")
            self._repository.update(record)
        if edit.operation == "condense" and (lesson := self._repository.records.get(edit.result or 0)):
            self._layers.end(lesson, time, "withdrawn", f"edit {edit.id} was undone")
            self._repository.update(lesson)
        return edit.model_copy(update={"undone": True})

    def _retire(self, time: int) -> Iterator[Edit]:
        for record in _known(self._misleading, time):
            reason = f"{record.misses} of the {record.hits + record.misses} signals that cited it were wrong."
            yield self._edit("retire", time, reason, [record], None)

    def _merge_notes(self, time: int) -> Iterator[Edit]:
        oldest = time - self._layers.days(_MERGE_WITHIN_DAYS)
        self._fresh = {key: record for key, record in self._fresh.items() if record.known_at > oldest}
        groups = defaultdict(list)
        for record in _known(self._fresh, time):
            groups[record.kind, record.character, record.symbols, record.layer].append(record)
        for group in groups.values():
            for kept, copies in _near_duplicates(group).items():
                yield self._edit("merge", time, f"Memory {kept.id} says the same.", copies, kept)

    def _merge_episodes(self, time: int) -> Iterator[Edit]:
        """Episodes whose horizons overlap saw one and the same move."""
        horizon = self._layers.timescale.horizon
        sides = defaultdict(list)
        for record in _known(self._promoted, time):
            sides[event_side(record)].append(record)
        runs: list[list[Record]] = []
        for _, episodes in sorted(sides.items()):
            runs.append([])
            for episode in sorted(episodes, key=attrgetter("time")):
                if runs[-1] and episode.time - runs[-1][-1].time >= horizon:
                    runs.append([])
                runs[-1].append(episode)
        for run in runs:
            if len(run) > 1 and run[-1].known_at + horizon <= time:
                kept = max(run, key=event_size)
                if copies := [record for record in run if record is not kept and _editable(record)]:
                    reason = f"They saw the same move as memory {kept.id}, which saw the most of it."
                    yield self._edit("merge", time, reason, copies, kept)

    def _condense(self, time: int) -> Iterator[Edit]:
        groups = defaultdict(list)
        for record in _known(self._promoted, time - self._layers.days(_CONDENSE_AFTER_DAYS)):
            if _editable(record):
                groups[record.symbols, _regime(record)].append(record)
        for (symbols, regime), group in groups.items():
            if len(group) >= REPEATS:
                text = _lesson(regime, [record.result for record in group if record.result])
                note = Note(kind="lesson", layer="long", text=text, symbols=list(symbols), source="refine")
                lesson = self._repository.add(note_record(note, time))
                reason = f"{len(group)} notable episodes began in a {regime} market."
                yield self._edit("condense", time, reason, group, lesson)

    def _edit(
        self, operation: Operation, time: int, reason: str, removed: list[Record], result: Record | None
    ) -> Edit:
        self.last_id += 1
        for record in removed:
            self._layers.end(record, time, _PAST_TENSE[operation], f"by edit {self.last_id}: {reason}")
            self._repository.update(record)
        ids = [record.id for record in removed]
        if result:
            result.log(time, "absorbed", f"{len(ids)} more by edit {self.last_id}")
            self._repository.update(result)
        result_id = result.id if result else None
        return Edit(
            id=self.last_id, time=time, operation=operation, reason=reason, removed=ids, result=result_id
        )

    def _notice(self, record: Record) -> None:
        misleads = record.misses >= max(MISSES, _MISSES_PER_HIT * record.hits)
        for group, belongs in (
            (self._fresh, record.kind in _MERGED_KINDS and _editable(record)),
            (self._promoted, record.promoted and record.result is not None),
            (self._misleading, misleads and _editable(record)),
        ):
            if belongs and record.live:
                group[record.id] = record
            else:
                group.pop(record.id, None)


def _editable(record: Record) -> bool:
    return not (record.pinned or record.protected or record.kind in USERS_KINDS)


@lru_cache(maxsize=4_096)
def _regime(episode: Record) -> str:
    """An episode may wait through hundreds of passes for others of its regime."""
    return REGIMES[int(regime_of(np.asarray(episode.state)))]


def _known(records: dict[int, Record], time: int) -> list[Record]:
    return [record for key in sorted(records) if (record := records[key]).known_at <= time]


def _near_duplicates(notes: list[Record]) -> dict[Record, list[Record]]:
    """For each note to keep, those whose words it repeats in order while adding little.

    Words rather than embeddings: an embedding puts "rose" beside "fell", and arrives when it arrives.
    """
    wording = {note: words(note.text) for note in notes}
    holders: dict[str, list[Record]] = defaultdict(list)
    copies: dict[Record, list[Record]] = defaultdict(list)
    for note in sorted(notes, key=lambda note: (len(wording[note]), note.id), reverse=True):
        own = wording[note]
        rivals = min((holders[word] for word in own), key=len, default=[])
        if kept := next((rival for rival in rivals if _repeats(wording[rival], own)), None):
            copies[kept].append(note)
        else:
            for word in set(own):
                holders[word].append(note)
    return copies


def _repeats(longer: list[str], shorter: list[str]) -> bool:
    if len(shorter) == len(longer):
        return shorter == longer
    rest = iter(longer)
    return (
        len(shorter) >= _SHARED_WORDS * len(longer)
        and all(word in rest for word in shorter)
        and _NEGATIONS.isdisjoint(set(longer).difference(shorter))
    )


def _lesson(regime: str, results: list[EpisodeOutcome]) -> str:
    moves = [result.return_z for result in results]
    rises = sum(move > 0 for move in moves)
    volatility = math.exp(fmean(result.log_vol_ratio for result in results))
    return (
        f"Of {len(moves)} notable moves out of a {regime} market, {rises} were up and {len(moves) - rises} "
        f"down. They ran from {min(moves):+.1f} to {max(moves):+.1f} deviations, "
        f"on {volatility:.1f} times the usual volatility."
    )
