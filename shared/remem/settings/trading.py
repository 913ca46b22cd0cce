"""Settings of the executor. Backtests use the same ones."""

from decimal import Decimal
from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from remem.settings.section import Section

MOST_LEVERAGE = 125
_FUTURES_FEE_BPS = Decimal(5)


class BrokerSettings(Section):
    is_margin: ClassVar[bool] = False

    cash: Decimal = Field(default=Decimal(10_000), ge=Decimal("1e-8"), le=10**12)
    """Starting cash, in the quote asset. A running portfolio keeps the amount it began with."""
    fee_bps: Decimal = Field(default=Decimal(10), ge=0, le=1_000)
    """The taker fee on each fill. On binance-futures it is 5 unless set."""
    fee_asset: Literal["received", "quote"] = "received"
    """Whether a spot buy pays its fee in the coin it receives, as on Binance, or in the quote asset."""
    slippage_bps: Decimal = Field(default=Decimal(1), ge=0, le=1_000)
    """How far past the open a fill without a quote lands."""
    spread_ticks: Decimal = Field(default=Decimal(1), ge=0, le=10_000)
    """The spread assumed without a quote. A fill pays half of it."""
    quote_max_age_s: float = Field(default=5, ge=0, le=10**9)
    """An older quote is not used, and the order waits for the next open."""
    max_leverage: float = Field(default=1, ge=1, le=MOST_LEVERAGE)
    """On binance-futures: the most that the sizes of all weights, long and short, may add up to."""
    maker_fee_bps: Decimal = Field(default=Decimal(2), ge=0, le=1_000)
    """On binance-futures: the fee of a limit order or a take-profit. It follows `fee_bps` if you set that."""
    liquidation_fee_bps: Decimal = Field(default=Decimal(100), ge=0, le=1_000)
    """On binance-futures: the fee on what a liquidation closes."""
    maintenance_margin: float = Field(default=0, ge=0, le=0.5)
    """On binance-futures: the part of a position that equity must cover. 0: 0.004 to 0.025, by its coin."""

    @property
    def fee_and_slippage_bps(self) -> float:
        """The cost of one fill, without the spread."""
        return float(self.fee_bps + self.slippage_bps)


class MarginSettings(BrokerSettings):
    """[broker] on binance-futures: the same keys, with that venue's fees."""

    is_margin: ClassVar[bool] = True

    @model_validator(mode="after")
    def _fit_the_unset_fees(self) -> Self:
        if "fee_bps" not in self.model_fields_set:
            vars(self)["fee_bps"] = _FUTURES_FEE_BPS
        elif "maker_fee_bps" not in self.model_fields_set:
            vars(self)["maker_fee_bps"] = self.fee_bps
        return self


class GateSettings(Section):
    hurdle: float = Field(default=2, ge=0)
    """The actor's tilt changes only when its expected gain exceeds this many one-way costs."""
    band: float = Field(default=0.3, ge=0, le=1)
    """Half the width of the no-trade band, as a fraction of the target."""
    min_band: float = Field(default=0.05, ge=0, le=1)
    """The narrowest the band gets, as a fraction of the symbol's share of equity."""
    llm_say: float = Field(default=0.15, ge=0, le=0.5)
    """How far a language model's signals move the target before they have a record."""
    keep_targets: bool = False
    """Your own strategy's last targets stand: a change trades in full, and drift once outside the band."""

    @property
    def has_band(self) -> bool:
        return bool(self.band or self.min_band)


RISK_PRESETS = {"cautious": 0.25, "balanced": 0.5, "bold": 0.8}


def _limits_that_fit(target_volatility: float) -> dict[str, float]:
    """Losses grow in step with the target, so each limit trips about as often as it does when balanced."""
    scale = target_volatility / RISK_PRESETS["balanced"]
    limits = {
        "max_symbol_exposure": min(0.5 * scale, 1.0),
        "daily_loss": 0.05 * scale,
        "max_drawdown": 1 - 0.7**scale,
    }
    return {name: round(limit, 3) for name, limit in limits.items()}


class RiskSettings(Section):
    """`remem.strategies.traits` says which strategies obey a limit that the user did not set."""

    target_volatility: float = Field(default=RISK_PRESETS["balanced"], ge=0.01, le=2)
    """A coin's yearly volatility in a full trend, or "cautious" (0.25), "balanced" (0.5), "bold" (0.8)."""
    max_symbol_exposure: float = Field(default=0.5, ge=0, le=MOST_LEVERAGE)
    """The most that one symbol may hold, long or short, as a fraction of equity."""
    max_total_exposure: float = Field(default=1, ge=0, le=MOST_LEVERAGE)
    """The most that all symbols together may hold."""
    stop_loss: float = Field(default=0.15, ge=0, lt=1)
    """Close a position that has lost this much against its average cost. 0: no stop."""
    min_hold_minutes: float = Field(default=15, ge=0, le=10**9)
    """How long after adding to a position before the strategy may reduce it. Risk exits do not wait."""
    cooldown_minutes: float = Field(default=15, ge=0, le=10**9)
    """How long after reducing a position before the strategy may add. After a stop it waits a horizon."""
    daily_loss: float = Field(default=0.05, ge=0, le=1)
    """After losing this much in one UTC day, only reduce until the next. 0: no limit."""
    max_drawdown: float = Field(default=0.3, ge=0, le=1)
    """This far below peak equity, close everything and halt until cleared. 0: no limit."""
    stale_after_s: float = Field(default=45, gt=0)
    """A bar decided later than this after its close opens no position."""

    @field_validator("target_volatility", mode="before")
    @classmethod
    def _read_preset(cls, value: object) -> object:
        if not isinstance(value, str) or not value.strip().isalpha():
            return value
        if (name := value.strip().lower()) not in RISK_PRESETS:
            raise ValueError(f"give a number such as 0.4, or one of {', '.join(RISK_PRESETS)}")
        return RISK_PRESETS[name]

    @model_validator(mode="after")
    def _fit_the_unset_limits(self) -> Self:
        for name, limit in _limits_that_fit(self.target_volatility).items():
            if name not in self.model_fields_set:
                vars(self)[name] = limit  # it stays unset, so that a copy with another target fits it anew
        return self

    def is_late(self, close: int, now: int) -> bool:
        return now - close > self.stale_after_s * 1000


class ExecutorSettings(Section):
    recall_timeout_s: float = Field(default=3, gt=0)
    """How long a live decision waits for memory before going on without it."""
    strategy_timeout_s: float = Field(default=30, gt=0, le=3_600)
    """A strategy of your own that takes longer than this to answer counts as hung."""
    keep_holds_days: float = Field(default=30, gt=0)
    """Older holds are compacted into daily counts. Trades are kept for good."""
