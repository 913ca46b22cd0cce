"""How kinds of strategy differ: what each needs to run, and which limits and band it obeys."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from remem.errors import UserError
from remem.portfolio.caps import no_cap
from remem.settings import Settings
from remem.settings.feed import ONLY_ON_FUTURES
from remem.settings.section import Section
from remem.settings.trading import BrokerSettings
from remem.strategies.context import TradingRules

S = TypeVar("S", bound=Section)

_NO_BAND = {"band": 0.0, "min_band": 0.0}
_STOP_AND_HALT = {"stop_loss", "max_drawdown"}


@dataclass(frozen=True)
class Traits:
    has_default_limits: bool = False
    """If False, it obeys only the risk limits that the user set."""
    is_baseline: bool = False
    """Others are compared with it, so a stop or a halt in the shared [risk] is not meant for it."""
    band: Literal["by default", "if written", "never"] = "if written"
    needs_policy: bool = False
    holds_own_debate: bool = False
    """Whether the reasoning service holds debates for it, or asks its model."""
    is_external: bool = False
    may_read_memory: bool = False
    """Whether it may read memory or a debate's verdicts."""
    may_hang: bool = False
    sells_short: bool = False

    def rules(self, settings: Settings, own_limits: Collection[str] = ()) -> TradingRules:
        """`own_limits` are the keys of [risk] that were asked for on this portfolio alone, or by a flag."""
        if self.sells_short and not settings.broker.is_margin:
            raise UserError(f"This strategy sells short, and spot cannot. {ONLY_ON_FUTURES}")
        risk, gate = settings.risk, settings.gate
        if not self.has_default_limits:
            shared = risk.model_fields_set - _STOP_AND_HALT if self.is_baseline else risk.model_fields_set
            risk = _switched_off(risk, no_limits(settings.broker), but={*shared, *own_limits})
        if self.is_baseline and risk.max_total_exposure > 1:  # or it would borrow its funding, until ruin
            risk = risk.model_copy(update={"max_total_exposure": 1.0})
        if self.band != "by default":
            gate = _switched_off(gate, _NO_BAND, but=gate.model_fields_set if self.band != "never" else ())
        return TradingRules(settings.broker, gate, risk)


class AgentRecipe(NamedTuple):
    """Where the agent of `rl` comes from: a checkpoint, or else a training."""

    model: Path | None
    seed: int
    steps: int | None
    gamma: float


def no_limits(broker: BrokerSettings) -> dict[str, float]:
    """The values at which the keys of [risk] bind nothing."""
    caps = "max_symbol_exposure", "max_total_exposure"
    others = "stop_loss", "min_hold_minutes", "cooldown_minutes", "daily_loss", "max_drawdown"
    return dict.fromkeys(caps, no_cap(broker)) | dict.fromkeys(others, 0.0)


def _switched_off(section: S, off: dict[str, float], but: Collection[str]) -> S:
    return section.model_copy(update={key: value for key, value in off.items() if key not in but})
