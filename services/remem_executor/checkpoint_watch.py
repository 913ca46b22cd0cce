"""Holds the policy in force, and swaps in a new checkpoint when the lab puts one in place."""

import asyncio
from pathlib import Path

import structlog

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.settings.lab import PriorSettings

log = structlog.get_logger()


class CheckpointWatch:
    def __init__(self, path: Path, prior_settings: PriorSettings) -> None:
        self._path, self._prior_settings = path, prior_settings
        self._seen: tuple[int, int] | None = None
        self.policy: Policy | None = None
        """None until there is a checkpoint that fits: there is no trading on untrained weights."""
        self.refusal = ""

    async def refresh(self, timescale: Timescale) -> None:
        """Load the checkpoint if its file has changed."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return
        version = (status.st_ino, status.st_mtime_ns)
        if version == self._seen:
            return
        try:
            self.policy = await asyncio.to_thread(Policy.load, self._path, timescale, self._prior_settings)
            self.refusal = ""
        except UserError as error:
            self.refusal = f"A checkpoint was refused. {error}"
            log.warning(self.refusal)
        self._seen = version
