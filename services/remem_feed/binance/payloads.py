"""Reads what Binance sends."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from remem.contracts.feed import Instrument, Quote
from remem.market.candles import Row
from remem.market.funding import Settlement
from remem.market.tokenised_shares import SHARES_GROUP
from remem.money import ZERO

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading a payload of the wrong shape raises."""
_SMALLEST_MICROSECONDS = 10**14
_UNSCHEDULED = 4_133_404_800_000
"""A perpetual's `deliveryDate`, in 2100, until its delisting is announced."""
_SETTLED = ("SETTLING", "DELIVERING", "DELIVERED", "CLOSE")
_MULTIPLIED = re.compile(r"(10{3,}|1M)([A-Z].+)")


class SimulatorInfo(BaseModel):
    """The field that the simulator adds to `exchangeInfo`."""

    source: Literal["replay", "synthetic"]
    digests: dict[str, str]
    """Of each symbol's history, so that a home notices another market behind the same names."""
    daily_digests: dict[str, str]
    funding_digests: dict[str, str] = {}
    reference: list[str]
    """The symbols of which it has daily bars alone."""
    panel: list[str] = []
    """The symbols of which it has bars for the forecast trial."""
    planted: list[str] = []
    """Those of them that are made up for the trial, and that it lists nowhere else."""
    trial_head_start: int = 0
    """How long before the trading the forecast trial begins."""
    interval: int
    start: int
    live_from: int
    end: int
    speed: float | None
    lockstep: bool

    @property
    def free_speed(self) -> float:
        """Market seconds per wall second. A lockstep market has no pace of its own."""
        return self.speed if self.speed and not self.lockstep else 1.0


class ExchangeInfo(NamedTuple):
    instruments: dict[str, Instrument]
    weight_limit: int | None
    """A minute's request weight."""
    simulation: SimulatorInfo | None
    shares: frozenset[str]
    """The symbols that are marked as tokenised shares or funds."""
    misfits: Mapping[str, str]
    """The names that cannot be followed among perpetuals, each with the rest of a sentence on why."""


def milliseconds(stamp: int) -> int:
    return int(stamp) // 1000 if int(stamp) >= _SMALLEST_MICROSECONDS else int(stamp)


def rest_row(kline: list[Any]) -> Row:
    time, open_, high, low, close, volume = kline[:6]
    return milliseconds(time), float(open_), float(high), float(low), float(close), float(volume)


def closed_row(event: dict[str, Any]) -> Row | None:
    """None for an update of a candle that is still open."""
    kline = event["k"]
    return rest_row([kline[key] for key in "tohlcv"]) if kline["x"] is True else None


def is_possible(row: Row) -> bool:
    _, open_, high, low, close, volume = row
    return 0 < low <= open_ <= high < math.inf and low <= close <= high and 0 <= volume < math.inf


def quote(event: dict[str, Any], time: int) -> Quote | None:
    """None for a book that is crossed, has an empty side, or cannot be read."""
    try:
        best = Quote(bid=event["b"], ask=event["a"], time=min(time, milliseconds(event.get("E", time))))
    except MALFORMED:
        return None
    return best if 0 < best.bid <= best.ask else None


def exchange_info(payload: dict[str, Any]) -> ExchangeInfo:
    limits = [
        int(limit["limit"]) // int(limit["intervalNum"])
        for limit in payload.get("rateLimits", [])
        if (limit["rateLimitType"], limit["interval"]) == ("REQUEST_WEIGHT", "MINUTE")
    ]
    return ExchangeInfo(
        instruments={entry["symbol"]: instrument(entry) for entry in payload["symbols"]},
        weight_limit=min(limits, default=None),
        simulation=SimulatorInfo(**payload["simulator"]) if "simulator" in payload else None,
        shares=frozenset(entry["symbol"] for entry in payload["symbols"] if _is_a_share(entry)),
        misfits=_misfits([entry for entry in payload["symbols"] if "contractType" in entry]),
    )


def _misfits(contracts: list[dict[str, Any]]) -> dict[str, str]:
    misfits, names = {}, {entry["symbol"] for entry in contracts}
    for entry in contracts:
        if kind := _other_kind(entry):
            misfits[entry["symbol"]] = f"is {kind}. Only perpetuals on coins can be followed, so take it out."
        elif (match := _MULTIPLIED.fullmatch(entry["symbol"])) and match[2] not in names:
            coins = int(match[1].replace("M", "000000"))
            misfits[match[2]] = f"is {match[0]} among perpetuals, a contract on {coins:,} coins. Write that."
    return misfits


def _other_kind(contract: dict[str, Any]) -> str:
    """Empty for a perpetual on a coin."""
    kind, underlying = contract["contractType"], contract.get("underlyingType")
    if kind == "TRADIFI_PERPETUAL":
        return "a perpetual on a share or a commodity"
    if not kind.startswith("PERPETUAL"):
        return "a contract with a delivery date" if kind else "a contract that has not been launched"
    return "" if underlying == "COIN" else f"a perpetual whose underlyingType is {str(underlying)[:20]}"


def _is_a_share(entry: dict[str, Any]) -> bool:
    return any(SHARES_GROUP in groups for groups in entry.get("permissionSets") or [])


def turnovers(tickers: list[dict[str, Any]]) -> dict[str, float]:
    return {ticker["symbol"]: float(ticker["quoteVolume"]) for ticker in tickers}


def settlement(entry: dict[str, Any]) -> Settlement:
    """Old settlements have an empty mark price."""
    rate, mark = float(entry["fundingRate"]), float(entry.get("markPrice") or 0)
    if not (abs(rate) < 1 and 0 <= mark < math.inf):
        raise ValueError("an impossible settlement")
    return milliseconds(entry["fundingTime"]), rate, mark


def instrument(entry: dict[str, Any]) -> Instrument:
    """The rules that bind a market order. Where two filters apply, the stricter wins."""
    filters = {each.get("filterType"): each for each in entry.get("filters", [])}

    def amounts(key: str, *names: str, flag: str = "") -> list[Decimal]:
        binding = (filters[name] for name in names if name in filters and filters[name].get(flag, True))
        return [amount for each in binding if (amount := Decimal(each.get(key, 0))) > 0]

    lots = ("LOT_SIZE", "MARKET_LOT_SIZE")
    floors = amounts("minNotional", "NOTIONAL", flag="applyMinToMarket")
    floors += amounts("minNotional", "MIN_NOTIONAL", flag="applyToMarket")
    floors += amounts("notional", "MIN_NOTIONAL")
    delivery = milliseconds(entry.get("deliveryDate", _UNSCHEDULED))
    return Instrument(
        symbol=entry["symbol"],
        base=entry["baseAsset"],
        quote=entry["quoteAsset"],
        status=entry["status"] if entry.get("isSpotTradingAllowed", True) else "NOT_SPOT",
        tick=max(amounts("tickSize", "PRICE_FILTER"), default=ZERO),
        step=max(amounts("stepSize", *lots), default=ZERO),
        min_quantity=max(amounts("minQty", *lots), default=ZERO),
        max_quantity=min(amounts("maxQty", *lots), default=ZERO),
        min_notional=max(floors, default=ZERO),
        max_notional=min(amounts("maxNotional", "NOTIONAL", flag="applyMaxToMarket"), default=ZERO),
        is_settled="contractType" in entry and entry["status"] in _SETTLED,
        delists_at=delivery if delivery < _UNSCHEDULED else 0,
    )
