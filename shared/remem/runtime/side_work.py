"""Work beside the trading, such as the forecast trial's, whose failure must not restart its service."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from remem.errors import described
from remem.runtime.integrity import is_store_failure

log = structlog.get_logger()


class SideWork:
    def __init__(self, name: str) -> None:
        self._name = name
        self.faults: list[str] = []
        """For the status, until an attempt succeeds."""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A failure ends the block and is logged, once if it repeats. That of a store is raised."""
        try:
            yield
        except Exception as error:
            if is_store_failure(error):
                raise
            before, self.faults = self.faults, [f"{self._name} failed ({described(error)}); see the log."]
            if self.faults != before:
                log.exception(f"{self._name} failed")
        else:
            self.faults = []
