"""Settings of the memory service."""

import re

from pydantic import Field, SecretStr, field_validator

from remem.settings.section import Section


class MemorySettings(Section):
    neighbours: int = Field(default=32, ge=1, le=256)
    """How many precedents a recall averages."""
    layered: bool = True
    """False keeps every memory in one layer that never decays, for comparison."""
    refine: bool = True
    """Whether memory merges, condenses and retires its own records."""


class QdrantSettings(Section):
    url: str = ""
    """A Qdrant server, on port 6333 unless the URL names one. Empty: the embedded Qdrant Edge."""
    api_key: SecretStr | None = None
    """The server's key, if it needs one."""
    prefix: str = "remem"
    """Starts the names of the server's collections. Bots that share a server need one each."""

    @field_validator("prefix")
    @classmethod
    def _can_name_a_collection(cls, prefix: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", prefix):
            raise ValueError("it takes up to 64 letters, digits, - and _")
        return prefix
