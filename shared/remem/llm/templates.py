"""Prompt templates: the built-in one, and a user's copy, which runs in Jinja's sandbox."""

import json
import re
import traceback
from collections.abc import Mapping
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Self

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from remem.errors import UserError
from remem.text import decode

LARGEST_TEMPLATE = 100_000
_LONGEST_PROMPT = 2_000_000
_DIVIDER = re.compile(r"^=== user ===[ \t]*$", re.M)
_MARK = "\0"
"""Stands for the divider while a template is rendered. No variable can hold it."""

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False)
_JINJA.filters["listed"] = lambda values: ", ".join(f"{name} {value}" for name, value in values.items())
del _JINJA.filters["random"], _JINJA.globals["lipsum"]  # a backtest must repeat


class TemplateFailed(UserError):
    """Its text names the file and the line."""


def built_in_source(name: str = "debate.jinja") -> str:
    return files("remem.llm").joinpath(name).read_text(encoding="utf-8")


class PromptTemplate:
    def __init__(self, source: str, path: Path | None = None) -> None:
        self._path = path or "the built-in template"
        self.name = f"{path.stem} {sha256(source.encode()).hexdigest()[:6]}" if path else ""
        """It changes with every edit, so that a new prompt starts a new record."""
        try:
            self._template = _JINJA.from_string(_DIVIDER.sub(_MARK, source, count=1))
        except TemplateSyntaxError as error:
            raise TemplateFailed(f"{path}, line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):
            raise TemplateFailed(f"{path} is nested too deeply. Make it simpler.") from None

    @classmethod
    def load(cls, given: str) -> Self:
        """`given` is a path, or empty for the built-in one."""
        if not given:
            return cls(built_in_source())
        path = Path(given)
        try:
            if path.stat().st_size > LARGEST_TEMPLATE:
                raise UserError(f"{path} is over {LARGEST_TEMPLATE // 1000} kB. Make the template shorter.")
            source = decode(path.read_bytes()).text
        except OSError as error:
            why = f"Cannot read the template {path}: {error.strerror}."
            raise UserError(f"{why} `remem template FILE` writes one to start from.") from None
        if not source.strip() or _MARK in source:
            raise UserError(f"The template {path} is empty or not text. `remem template FILE` writes one.")
        return cls(source, path)

    def render(self, variables: Mapping[str, object]) -> tuple[str, str]:
        """The system message, which is empty where there is no divider, and the user's."""
        pieces, length = [], 0
        try:
            for piece in self._template.generate(variables):
                pieces.append(piece)
                if (length := length + len(piece)) > _LONGEST_PROMPT:
                    raise ValueError(f"it writes over {_LONGEST_PROMPT:,} characters")
        except Exception as error:  # a template can raise whatever its expressions do
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == "<template>"]
            raise TemplateFailed(f"{self._path}{''.join(lines[-1:])}: {error}") from None
        system, _, prompt = "".join(pieces).rpartition(_MARK)
        return system.replace(_MARK, "").strip(), prompt.strip()
