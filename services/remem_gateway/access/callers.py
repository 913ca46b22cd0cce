"""Who is asking."""

from dataclasses import dataclass
from typing import Literal

from remem_gateway.access.tokens import ScopedToken

CallerScope = Literal["owner", "read", "portfolio", "local", "stranger"]
"""A local reader has no token, and is on this machine. A stranger has none, and may be anywhere."""


@dataclass(frozen=True)
class Caller:
    scope: CallerScope
    token: ScopedToken | None = None
    session: str = ""
    """The key of its session, if it came with a cookie."""

    @property
    def portfolio(self) -> str | None:
        """The only one that it may see, if it is held to one."""
        return self.token.portfolio if self.token else None

    @property
    def is_guest(self) -> bool:
        """A guest is shown no notes, prompts or settings, and its requests are limited."""
        return self.scope not in ("owner", "local")

    def may_see(self, portfolio: str) -> bool:
        return self.portfolio in (None, portfolio)


OWNER, LOCAL, STRANGER = Caller("owner"), Caller("local"), Caller("stranger")
