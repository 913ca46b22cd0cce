"""Settings of the slow timescale, which reads daily bars."""

from pydantic import Field

from remem.settings.section import Section


class SlowSettings(Section):
    neighbours: int = Field(default=256, ge=1, le=2_048)
    """How many past days a slow recall averages."""
