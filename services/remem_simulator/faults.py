"""The ways in which the simulator can misbehave, as the exchange is known to."""

import json
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from remem.errors import UserError
from remem.market.candles import Bools, Candles, Ints

Cut = Literal["close", "drop", "shutdown"]
"""The ways in which a stream's connection can end."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Bars(_Strict):
    """Every `every`th bar that opens from `start` up to `end`, of one symbol or of all."""

    symbol: str | None = None
    start: int = Field(default=0, ge=0, le=2**62)
    end: int = Field(default=2**62, ge=0, le=2**62)
    every: int = Field(default=1, ge=1, le=2**31)

    def among(self, symbol: str, interval: int, times: Ints) -> Bools:
        chosen = (times >= self.start) & (times < self.end) & (times // interval % self.every == 0)
        return np.asarray(chosen & (self.symbol in (None, symbol)))


class Faults(_Strict):
    repeated_close: bool = False
    """Each closing kline is sent twice."""
    missed_close: Bars | None = None
    """The stream skips them. This and the two times ahead do not apply in lockstep."""
    flat_candle: Bars | None = None
    """They have no trades."""
    hole: Bars | None = None
    impossible_bar: Bars | None = None
    """Their high is below their low."""
    event_time_ahead: Bars | None = None
    """The closing kline's event time is a day ahead."""
    bar_time_ahead: Bars | None = None
    """The closing kline is followed by a copy that is dated a day ahead throughout."""
    server_time_ahead: bool = False
    """Every third answer of the time is a day ahead."""
    quiet_symbol: str | None = None
    """From now on it has no bars and no quotes, though it is still listed as trading."""
    delisted: str | None = None
    """The exchange no longer knows this symbol."""
    silent: bool = False
    """The stream stays open, and sends nothing."""
    stream_down: bool = False
    """The stream drops, and refuses connections."""
    route_down: Literal["market", "public"] | None = None
    """As `stream_down`, for one route of the perpetuals' streams."""
    ping_s: float = Field(default=20, gt=0)
    pong_deadline_s: float = Field(default=60, gt=0)
    cut_after_s: float = Field(default=86_400, gt=0)
    cut: Cut = "close"
    """How each connection ends, after `cut_after_s`."""
    refuse_rest: Literal[403, 418, 429, 451, 503] | None = None
    refuse_handshake: Literal[403, 451, 503] | None = None
    """The HTTP statuses with which REST and the stream answer."""
    rate_limit: int | None = Field(default=None, ge=0)
    """429 after this many requests, and 418 for a client that does not wait."""
    retry_after_s: int = Field(default=1, ge=1)
    status: dict[str, str] = {}
    """By symbol, such as BREAK."""
    tokenised_shares: list[str] = []
    """Symbols that are marked as such, beside those whose names are known."""
    delivery: dict[str, int] = {}
    """When each of these perpetuals is delisted. Its bars go on, as the exchange's flat ones do."""
    funding_delay_s: float = Field(default=0, ge=0, le=1e9)
    """Market seconds until REST shows a settlement."""
    refuse_funding: bool = False
    zero_step: bool = False
    unknown_filter: bool = False
    """Odd trading rules."""
    archive_unit: Literal["ms", "us"] | None = None
    missing_month: bool = False
    bad_checksum: bool = False

    def changed(self, changes: dict[str, Any]) -> Self:
        try:
            return self.model_validate(dict(self) | changes)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(
                f"Fault {problem['loc'][0]}: {problem['msg']}. The faults are {', '.join(dict(self))}."
            ) from None

    def applied_to(self, candles: Candles) -> Candles:
        """The candles as REST, the streams and the archive will all show them."""
        where = (candles.symbol, candles.interval, candles.open_time)
        if self.flat_candle:
            flat = self.flat_candle.among(*where)
            before = candles.close[np.maximum.accumulate(np.where(flat, 0, np.arange(len(candles))))]
            prices = (candles.open, candles.high, candles.low, candles.close)
            columns = (np.where(flat, before, column) for column in prices)
            candles = Candles(*where, *columns, np.where(flat, 0, candles.volume))  # type: ignore[call-arg]
        if self.impossible_bar:
            high = np.where(self.impossible_bar.among(*where), candles.low / 2, candles.high)
            candles = replace(candles, high=high)
        return candles[~self.hole.among(*where)] if self.hole else candles


def parse_fault(text: str) -> tuple[str, Any]:
    """`NAME` or `NAME=VALUE`, with a JSON or bare value. A fault of some bars takes N for every Nth."""
    name, _, written = text.partition("=")
    name = name.strip().replace("-", "_")
    try:
        value = json.loads(written or "true")
    except ValueError:
        value = written
    of_bars = name in Faults.model_fields and Faults.model_fields[name].annotation == Bars | None
    if of_bars and isinstance(value, int):
        value = {"every": 10 if value is True else value}
    return name, value
