"""Settings of the slow timescale, which reads daily bars."""

from pydantic import Field

from remem.settings.section import Section


class SlowSettings(Section):
    neighbours: int = Field(default=256, ge=1, le=2_048)
    """How many past days a slow recall averages."""
    refit_days: int = Field(default=180, ge=0, le=3_650)
    """Days between refits of the slow network, on a grid from 1970. 0: keep the first fit."""
