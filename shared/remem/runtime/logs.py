"""Structured logs: one JSON object a line, with every secret scrubbed."""

import logging
import sys
from collections.abc import Sequence
from logging.handlers import RotatingFileHandler
from pathlib import Path

import structlog

from remem.settings.passwords import HIDDEN_IN_LOGS, hide_in_logs, hide_tokens

_LIBRARIES = (
    "httpx",
    "httpx2",
    "httpcore",
    "httpcore2",
    "urllib3",
    "websockets",
    "google_genai",
    "mcp",
    "uvicorn",
    "asyncio",
)


class _Scrubbing(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for secret in sorted(HIDDEN_IN_LOGS, key=len, reverse=True):  # one may be a part of another
            line = line.replace(secret, "[secret]")
        return hide_tokens(line)


def configure_logs(level: str, secrets: Sequence[str] = (), file: Path | None = None) -> None:
    """Log to standard error, or to a rotating `file` when the terminal is used for something else."""
    stamps: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    formatter = _Scrubbing(processor=structlog.processors.JSONRenderer(), foreign_pre_chain=stamps)
    hide_in_logs(secrets)
    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(file, maxBytes=10 * 2**20, backupCount=3, encoding="utf-8")
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not turn each log line into a traceback
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
