"""An agent's targets and forecasts, as it writes them."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from remem.contracts.answers import PostedTarget, TargetsRequest
from remem.settings.passwords import hide_tokens
from remem.symbols import exchange_spelling

_LONGEST_SYMBOL = 40
_MOST_SYMBOLS = 1_000


def spelt(symbol: str) -> str:
    if not (0 < len(symbol) <= _LONGEST_SYMBOL and symbol.isprintable()):
        raise ValueError(f"a symbol has 1 to {_LONGEST_SYMBOL} printable characters, as BTCUSDT has")
    return exchange_spelling(symbol.strip())


def _by_symbol(given: object) -> object:
    if not isinstance(given, dict):
        return given
    if len(given) > _MOST_SYMBOLS:
        raise ValueError(f"name up to {_MOST_SYMBOLS:,} symbols")
    written: dict[str, str] = {}
    for name in given:
        if (first := written.setdefault(spelt(name), name)) != name:
            raise ValueError(f"{first!r} and {name!r} are the same symbol, so give it once")
    return {symbol: given[name] for symbol, name in written.items()}


Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Reason = Annotated[
    str,
    Field(max_length=10_000, description="Why, in plain words. The first 500 characters are kept"),
    AfterValidator(hide_tokens),  # other people read it
]


class StrictBody(BaseModel):
    model_config = ConfigDict(extra="forbid")


class WeightWithOrders(StrictBody):
    weight: Number = Field(
        description="A fraction of equity: 0.25 is a quarter, and 0 closes the position. "
        "On binance-futures, -0.25 is a short"
    )
    stop: Number | None = Field(
        default=None, description="Close if the price falls to this price, or for a short rises to it"
    )
    take_profit: Number | None = Field(
        default=None,
        description="Close if the price rises through this price, or for a short falls through it",
    )
    trail: Number | None = Field(
        default=None,
        description="Close this fraction below the high since entry, or for a short above the low",
    )
    limit: Number | None = Field(default=None, description="Trade only at this price or better")
    reason: Reason = ""


def _as_an_object(given: Any) -> Any:
    """A union would report each fault twice."""
    return given if isinstance(given, dict | WeightWithOrders) else {"weight": given}


_Weight = Annotated[
    WeightWithOrders, BeforeValidator(_as_an_object, json_schema_input_type=float | WeightWithOrders)
]
WeightsBySymbol = Annotated[
    dict[str, _Weight],
    BeforeValidator(_by_symbol),
    Field(description='By symbol, such as {"BTCUSDT": 0.4, "ETHUSDT": {"weight": 0.2, "stop": 2900}}'),
]
ScoresBySymbol = Annotated[
    dict[str, Number],
    BeforeValidator(_by_symbol),
    Field(description="By coin of the panel. Higher means better than the others, and only the order counts"),
]
KeepOthers = Annotated[
    bool, Field(strict=True, description="Leave the symbols that are not named as they are, and not closed")
]
RequestId = Annotated[
    str,
    Field(
        max_length=200, pattern=r"^[^\n]*$", description="A request that repeats an id is not traded again"
    ),
]


class AgentsTargets(StrictBody):
    weights: WeightsBySymbol
    reason: Reason = ""
    keep_others: KeepOthers = False
    id: RequestId = ""

    def as_request(self) -> TargetsRequest:
        targets = {symbol: PostedTarget(**dict(each)) for symbol, each in self.weights.items()}
        return TargetsRequest(targets=targets, keep_others=self.keep_others, reason=self.reason, id=self.id)


class AgentsForecast(StrictBody):
    scores: ScoresBySymbol
