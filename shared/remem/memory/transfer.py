"""The export format: one JSON object a line, each with the format's version."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from remem.contracts.memory import Note
from remem.errors import UserError
from remem.market.feature_sets import FEATURE_SETS
from remem.market.timescale import Timescale
from remem.memory.notes import MAX_NOTE_CHARACTERS, note_record, written_text
from remem.memory.records import Record
from remem.times import interval_name

FORMAT = 1
_LONGEST_LINE = 7 * MAX_NOTE_CHARACTERS
"""JSON may spell one character with six."""
_LONGEST_LABELS = 25_000
"""A memory's symbols, source, character and action together. It fits 500 symbols."""


class _Line(BaseModel):
    format: int
    horizon: int
    memory: Record


def export_line(record: Record, scale: Timescale) -> str:
    """A long note is one line, with all its text."""
    memory = replace(record, text=record.full_text, whole="")
    return _Line.model_construct(format=FORMAT, horizon=scale.horizon, memory=memory).model_dump_json()


def note_line(note: Note) -> str:
    """A note fits a bot of any horizon."""
    return _Line.model_construct(format=FORMAT, horizon=0, memory=note_record(note, 0)).model_dump_json()


def read_lines(lines: Sequence[str], scale: Timescale) -> list[Record]:
    records = []
    for number, text in enumerate(lines, start=1):
        try:
            if len(text) > _LONGEST_LINE:
                raise ValueError(f"it is too long: a note may hold {MAX_NOTE_CHARACTERS:,} characters")
            records.append(_checked(_upgraded(_Line.model_validate_json(text)), scale))
        except (ValueError, UserError) as error:
            why = str(error)
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                why = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
            raise UserError(
                f"Line {number} is not an exported memory ({why}). Nothing was imported. "
                "Give a file from `remem memory export` as it is."
            ) from None
    return records


def _upgraded(line: _Line) -> _Line:
    """The one place that knows older exports. In the first release's, an episode names no feature set."""
    if line.memory.kind == "episode":
        line.memory.feature_set = line.memory.feature_set or "fast-1"
    return line


def _checked(line: _Line, scale: Timescale) -> Record:
    record = line.memory
    if line.format > FORMAT:
        raise ValueError(f"it has format {line.format}; upgrade ReMem Trader")
    _check_lengths(record)
    is_episode = record.kind == "episode"
    if {record.state is not None, record.result is not None} != {is_episode} or not record.live:
        raise ValueError("it must be live, and have a state and a result only if it is an episode")
    _check_state(record)
    if record.whole or record.part_of is not None:
        raise ValueError("a note has all its words in its text")
    if record.kind == "note":
        record.text = written_text(record.text).strip()
    if is_episode and len(record.symbols) != 1:
        raise ValueError("an episode has one symbol")
    if not is_episode and (record.pinned or record.sampled_until is not None):
        raise ValueError("only an episode is pinned or sampled")
    if is_episode and line.horizon != scale.horizon:
        raise ValueError(
            f"its outcome is over another horizon than this bot's {interval_name(scale.horizon)}"
        )
    return record


def _check_state(record: Record) -> None:
    if record.state is None:
        if record.feature_set:
            raise ValueError("only an episode has a feature set")
    elif (features := FEATURE_SETS.get(record.feature_set or "")) is None:
        raise ValueError(
            f"its state has the unknown feature set {record.feature_set!r:.40}; upgrade ReMem Trader"
        )
    elif len(record.state) != len(features):
        raise ValueError(f"its state must have {len(features)} numbers")


def _check_lengths(record: Record) -> None:
    if len(record.text) > MAX_NOTE_CHARACTERS:
        raise ValueError(f"it is too long: a note may hold {MAX_NOTE_CHARACTERS:,} characters")
    labels = [*record.symbols, record.source, record.character or "", record.action or ""]
    if len(" ".join(labels)) > _LONGEST_LABELS:
        raise ValueError(f"its symbols, source and character are over {_LONGEST_LABELS:,} characters")
