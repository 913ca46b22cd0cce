"""What `remem doctor` reports."""

from typing import Literal, NamedTuple

Level = Literal["ok", "note", "FAULT"]


class Finding(NamedTuple):
    subject: str
    level: Level
    text: str
