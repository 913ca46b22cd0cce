"""What a reading has to tell the user: faults that stop it, and notes that do not."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from remem.errors import UserError
from remem.text import first_few

Tell = Callable[[Iterable[str]], None]
"""Takes what was odd about a file. By default it is logged."""

_FAULTS_NAMED = 10
_ROWS_NAMED = 5

# Not structlog: where logging is not set up it prints to standard output, which `--json` keeps clean.
_log = logging.getLogger("remem.files")


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    fault_count: int = 0
    hint: str = ""
    """A likely cause of the faults."""

    def note_rows(self, file: str, rows: pl.Series, what: str) -> None:
        if len(rows := rows.unique(maintain_order=True)):
            self.notes.append(f"{file}, row{'s' * (len(rows) > 1)} {first_few(rows, _ROWS_NAMED)}: {what}.")

    def add_faults(self, count: int, descriptions: Iterable[str]) -> None:
        """Only the first few descriptions are drawn, so a wholly bad file is refused quickly."""
        self.fault_count += count
        self.faults += islice(descriptions, _FAULTS_NAMED - len(self.faults))

    def settle(self, skip_bad_rows: bool, way_out: str = "Mend the file") -> None:
        """Refuse the faults so far, or turn them into a note."""
        if not self.fault_count:
            return
        unnamed = self.fault_count - len(self.faults)
        listing = "".join(f"\n  {line}" for line in self.faults + [f"and {unnamed:,} more"] * (unnamed > 0))
        listing += f"\n{self.hint}" if self.hint else ""
        rows = counted(self.fault_count, "bad row")
        if not skip_bad_rows:
            raise UserError(f"Found {rows}:{listing}\n{way_out}, or leave them out with --skip-bad-rows.")
        self.notes.append(f"Left out {rows}:{listing}")
        self.faults, self.fault_count, self.hint = [], 0, ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        _log.warning(note)
