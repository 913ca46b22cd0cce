"""What a user can say about a file that the file does not say itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from remem.errors import UserError


@dataclass(frozen=True)
class ReadOptions:
    symbol: str | None = None
    """Names the candles, or picks one symbol where there are several."""
    interval: str | None = None
    """Such as "5m". Picks one interval where there are several."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. None: tell from the other dates, or ask."""
    timezone: str | None = None
    """The zone of times that state none: a name or an offset. None: UTC."""
    decimal: str | None = None
    """The decimal mark, "." or ",". None: tell from the numbers, or ask."""
    skip_bad_rows: bool = False
    """Leave out unreadable, impossible and conflicting rows instead of refusing the file."""
    columns: Sequence[str] = ()
    """Each is the fields in order, such as "time,low,high,open,close", or titles, such as "close=Last"."""
    encoding: str | None = None
    """Such as "cp1250". None: tell from the bytes."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UserError(f"{self.decimal!r} is not a decimal mark. Give --decimal . or --decimal ,")
        try:
            b"text".decode(self.encoding or "utf-8", errors="replace")
        except (LookupError, ValueError):
            raise UserError(f"{self.encoding!r} is not an encoding. Give one such as cp1250.") from None


INFER = ReadOptions()
