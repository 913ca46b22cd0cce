"""Settings of the executor. Backtests use the same ones."""

from decimal import Decimal
from typing import Literal

from pydantic import Field

from remem.settings.section import Section


class BrokerSettings(Section):
    cash: Decimal = Field(default=Decimal(10_000), gt=0, le=10**12)
    """Starting cash, in the quote asset. A running portfolio keeps the amount it began with."""
    fee_bps: Decimal = Field(default=Decimal(10), ge=0, le=1_000)
    """The taker fee on each fill."""
    fee_asset: Literal["received", "quote"] = "received"
    """Whether a buy pays its fee in the coin it receives, as on Binance, or in the quote asset."""
    slippage_bps: Decimal = Field(default=Decimal(1), ge=0, le=1_000)
    """How far past the open a fill without a quote lands."""
    spread_ticks: Decimal = Field(default=Decimal(1), ge=0, le=10_000)
    """The spread assumed without a quote. A fill pays half of it."""
    quote_max_age_s: float = Field(default=5, ge=0)
    """An older quote is not used, and the order waits for the next open."""


class GateSettings(Section):
    hurdle: float = Field(default=2, ge=0)
    """The actor's tilt changes only when its expected gain exceeds this many one-way costs."""
    band: float = Field(default=0.3, ge=0, le=1)
    """Half the width of the no-trade band, as a fraction of the target."""
    min_band: float = Field(default=0.05, ge=0, le=1)
    """The narrowest the band gets, as a fraction of the symbol's share of equity."""
    llm_say: float = Field(default=0.15, ge=0, le=0.5)
    """How far a language model's verdicts move the target before they have a record."""


class RiskSettings(Section):
    max_symbol_exposure: float = Field(default=0.5, ge=0, le=1)
    """The most that one symbol may hold, as a fraction of equity."""
    max_total_exposure: float = Field(default=1, ge=0, le=1)
    """The most that all symbols together may hold."""
    stop_loss: float = Field(default=0.15, ge=0, lt=1)
    """Sell a position that falls this far below its average cost. 0: no stop."""
    min_hold_minutes: float = Field(default=15, ge=0)
    """How long after a buy before the policy may sell. Risk exits do not wait."""
    cooldown_minutes: float = Field(default=15, ge=0)
    """How long after a sale before the policy may buy. After a stop it waits a whole horizon."""
    daily_loss: float = Field(default=0.05, ge=0, le=1)
    """After losing this much in one UTC day, only reduce until the next. 0: no limit."""
    max_drawdown: float = Field(default=0.3, ge=0, le=1)
    """This far below peak equity, sell everything and halt until cleared. 0: no limit."""
    stale_after_s: float = Field(default=45, gt=0)
    """A bar decided later than this after its close opens no position."""

    def is_late(self, close: int, now: int) -> bool:
        return now - close > self.stale_after_s * 1000


class ExecutorSettings(Section):
    recall_timeout_s: float = Field(default=3, gt=0)
    """How long a live decision waits for memory before going on without it."""
    strategy_timeout_s: float = Field(default=30, gt=0, le=3_600)
    """A strategy of your own that takes longer than this to answer counts as hung."""
    keep_holds_days: float = Field(default=30, gt=0)
    """Older holds are compacted into daily counts. Trades are kept for good."""
