"""A portfolio that one language model runs, by instructions in plain words. `remem.turns` asks it."""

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
