"""A portfolio that one language model runs, by instructions in plain words. `remem.turns` asks it."""

from typing import Any

from remem.strategies.posted import PostedStrategy
from remem.strategies.traits import Traits
from remem.turns.instructions import DEFAULT_EVERY, Instructions


class Model(PostedStrategy):
    every: str | None = DEFAULT_EVERY
    instructions: str = ""
    instructions_file: str = ""
    memory: bool = True
    """Whether its prompts show precedents, news and its own past calls."""

    _traits = Traits(holds_own_debate=True, may_read_memory=True)
    _told = Instructions("")

    @property
    def told(self) -> Instructions:
        return self._told

    def _check(self) -> None:
        """The file is read now, so that an edit cannot reach a standing that is under way."""
        self._told = Instructions.of(self.instructions, self.instructions_file)


def without_instructions(params: dict[str, Any]) -> dict[str, Any]:
    """For a standing's version, which has their digest instead: they are long, and their file may move."""
    return {key: value for key, value in params.items() if key not in ("instructions", "instructions_file")}
