"""What the user tells a model to do. It is plain text, and never a template."""

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from remem.errors import UserError
from remem.text import decode

DEFAULT_EVERY = "4h"
LONGEST_INSTRUCTIONS = 20_000
_BYTES_A_CHARACTER = 4


class Instructions(NamedTuple):
    text: str

    @classmethod
    def of(cls, text: str, file: str) -> Self:
        """With neither, the model is left to its own judgement."""
        if text and file:
            raise UserError("Give `instructions` or `instructions_file`, but not both.")
        text = (_read(Path(file).expanduser()) if file else text).replace("\r\n", "\n").strip()
        if len(text) > LONGEST_INSTRUCTIONS:
            raise _too_long()
        if "\0" in text or text != text.encode(errors="replace").decode():
            raise UserError("The instructions are not plain text. Type them, or save them as a .txt file.")
        return cls(text)

    @property
    def digest(self) -> str:
        return sha256(self.text.encode()).hexdigest()[:6]


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _BYTES_A_CHARACTER * LONGEST_INSTRUCTIONS:
            raise _too_long()
        text = decode(path.read_bytes()).text
    except OSError as error:
        raise UserError(f"Cannot read the instructions {path}: {error.strerror}.") from None
    if not text.strip():
        raise UserError(f"{path} is empty. Write in it, in plain words, how the model is to trade.")
    return text


def _too_long() -> UserError:
    return UserError(f"The instructions have over {LONGEST_INSTRUCTIONS:,} characters. Shorten them.")
