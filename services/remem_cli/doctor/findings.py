"""What `remem doctor` reports."""

import asyncio
from collections.abc import Awaitable
from typing import Literal, NamedTuple

from remem.errors import Unavailable, UserError

Level = Literal["ok", "note", "FAULT"]
Diagnosis = tuple[Level, str]

_DEADLINE_S = 20


class Finding(NamedTuple):
    subject: str
    level: Level
    text: str


async def finding_of(subject: str, check: Awaitable[Diagnosis]) -> Finding:
    """A check that is refused, or takes too long, is a fault."""
    try:
        async with asyncio.timeout(_DEADLINE_S):
            return Finding(subject, *await check)
    except Unavailable as error:
        return Finding(subject, "FAULT", f"The provider fails: {error}.")
    except UserError as error:
        return Finding(subject, "FAULT", str(error))
    except TimeoutError:
        return Finding(subject, "FAULT", f"No answer in {_DEADLINE_S} s. Check the network and any proxy.")
