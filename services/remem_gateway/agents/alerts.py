"""Reads a TradingView-style alert as a target for its one symbol."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, ConfigDict, Field

from remem.contracts.answers import PostedTarget, TargetsRequest
from remem.errors import UserError
from remem.settings.feed import ONLY_ON_FUTURES
from remem_gateway.agents.requests import Reason, StrictBody, spelt

_PAIR = re.compile(r'[\s,;&]*(\w{1,40}) ?= ?(?:"([^"]*)"|([^\s,;&"]*))')
_FORMS = (
    'Send JSON, such as {"ticker": "BTCUSDT", "action": "buy", "percent": 50}, '
    "or pairs, such as ticker=BTCUSDT action=buy percent=50."
)
_PERPETUAL = ".P"
"""What TradingView adds to a perpetual's ticker."""
_IN_COINS = ("contracts", "quantity", "qty", "amount", "size", "position_size")


def _no_boolean(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("give a number")
    return given


_Number = Annotated[float | None, BeforeValidator(_no_boolean)]
_AnyCase = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)
_Text = Annotated[str, Field(max_length=200)]


class WebhookAlert(StrictBody):
    """Numbers may be in quotes, and a field that is empty counts as left out."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    ticker: Annotated[_Text, AfterValidator(lambda text: spelt(text.rpartition(":")[2]))] = Field(
        validation_alias=AliasChoices("ticker", "symbol")
    )
    action: Annotated[Literal["buy", "sell", "close"] | None, _AnyCase] = None
    market_position: Annotated[Literal["long", "flat", "short"] | None, _AnyCase] = None
    weight: _Number = None
    percent: _Number = None
    stop: _Number = None
    take_profit: _Number = None
    trail: _Number = None
    limit: _Number = None
    reason: Reason = Field(default="", validation_alias=AliasChoices("reason", "comment", "message"))
    id: _Text = ""
    time: _Text = Field(default="", validation_alias=AliasChoices("time", "timenow"))
    # These are usual in alerts, and change nothing.
    token: _Text = Field(default="", exclude=True)
    exchange: _Text = ""
    interval: _Text = ""
    price: _Text = ""

    def as_request(self, *, on_futures: bool) -> TargetsRequest:
        symbol = self.ticker.removesuffix(_PERPETUAL) if on_futures else self.ticker
        weight = self._weight(on_futures)
        orders = self.model_dump(include={"stop", "take_profit", "trail", "limit"}) if weight else {}
        # {{strategy.order.id}} is a name such as "Long", which comes again with each trade.
        key = hashlib.sha256(self.model_dump_json().encode()).hexdigest() if self.id or self.time else ""
        return TargetsRequest(
            targets={symbol: PostedTarget(weight=weight, **orders)},
            keep_others=True,
            reason=self.reason,
            id=key,
            id_recurs=not self.time,
        )

    def _weight(self, on_futures: bool) -> float:
        """`market_position` is where the sender's strategy stands after its order, so a flip is one alert."""
        if self.weight is not None and self.percent is not None:
            raise _refusal("Give weight (0.5) or percent (50), and not both.")
        size = self.weight if self.percent is None else self.percent / 100
        match self.market_position, self.action:
            case "flat", _:  # one message serves a strategy's entries and exits, so it may hold a size
                return 0.0
            case "short", _ if not on_futures:
                raise _refusal(f"Nothing is sold short on spot. {ONLY_ON_FUTURES}")
            case "short", "buy" | "close":
                raise _refusal(
                    "A purchase that leaves a part of a short does not say how much. "
                    "Send only the weight to keep, below zero."
                )
            case "short", _:
                return -_above_zero(size and abs(size))
            case "long", "sell" | "close":
                raise _refusal(
                    "A sale that leaves a part does not say how much. Send only the weight to keep."
                )
            case None, "sell" if size and size < 0:
                return size
            case None, "sell" | "close" if size:
                raise _refusal(
                    "A sale with a size could mean the part to sell or to keep. Leave out the size to sell "
                    'all, leave out the action to keep that much, or add "market_position": '
                    '"{{strategy.market_position}}".' + " For a short, give a size below zero." * on_futures
                )
            case None, "sell" | "close":
                return 0.0
            case None, None if size is not None:
                return size
        return _above_zero(size)


def _above_zero(size: float | None) -> float:
    if size is None or size <= 0:
        raise _refusal("Say how much of equity to hold, above zero, as weight (0.5) or percent (50).")
    return size


def alert_fields(body: bytes) -> dict[str, Any]:
    """TradingView sends its message as it was typed, so the content type says nothing."""
    try:
        text = body.decode("utf-8-sig").strip()
        fields = json.loads(text) if text.startswith("{") else _pairs(text)
    except (ValueError, RecursionError):
        raise _refusal(f"The alert cannot be read. {_FORMS}") from None
    if given := [name for name in _IN_COINS if name in fields]:
        raise _refusal(
            f"Sizes are parts of equity. In place of {given[0]}, give weight (0.5) or percent (50)."
        )
    return {name: value for name, value in fields.items() if value not in ("", None)}


def _pairs(text: str) -> dict[str, str]:
    fields, place = {}, 0
    while (pair := _PAIR.match(text, place)) and pair[1] not in fields:
        fields[pair[1]], place = pair[2] or pair[3] or "", pair.end()
    if not fields or text[place:].strip(",; \r\n"):
        raise ValueError("not pairs")
    return fields


def _refusal(why: str) -> UserError:
    return UserError(f"Nothing was changed. {why}")
