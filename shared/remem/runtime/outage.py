"""Logs the loss of a server once, and its return once, however often it is tried meanwhile."""

import structlog

log = structlog.get_logger()


class Outage:
    def __init__(self, lost: str, back: str) -> None:
        self._lost, self._back, self._is_on = lost, back, False

    def begin(self, error: str) -> None:
        if not self._is_on:
            log.warning(self._lost, error=error)
        self._is_on = True

    def end(self) -> None:
        if self._is_on:
            log.warning(self._back)  # at the level of the loss, so that no log shows only one of the two
        self._is_on = False
