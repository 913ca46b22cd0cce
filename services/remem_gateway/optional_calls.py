"""Asking a peer for something that the answer can do without."""

import asyncio
import sqlite3
from collections.abc import Awaitable
from typing import TypeVar

from remem.errors import Unavailable, UserError

T = TypeVar("T")

PATIENCE_S = 1.5


async def if_available(call: Awaitable[T], patience_s: float = PATIENCE_S) -> T | None:
    """None when the peer is down, frozen, not ready, or cut off from its store."""
    try:
        async with asyncio.timeout(patience_s):
            return await call
    except (Unavailable, UserError, TimeoutError, sqlite3.DatabaseError):
        return None
