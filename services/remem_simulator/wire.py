"""Writes candles, quotes, funding and trading rules as Binance does."""

from decimal import Decimal
from typing import Any

from remem.contracts.feed import Instrument
from remem.market.candles import Candles, Row
from remem.market.funding import BASE_RATE, Settlement
from remem.market.tokenised_shares import SHARES_GROUP, is_named_as_a_share
from remem.money import ZERO, plain, to_decimal
from remem.times import HOUR, interval_name
from remem_simulator.faults import Faults

Json = dict[str, Any]

WEIGHT_LIMIT, FUTURES_WEIGHT_LIMIT = 6000, 2400
_UNSCHEDULED = 4_133_404_800_000


def amount(value: float) -> str:
    """Eight places, or more where fewer would lose a digit."""
    text = f"{value:.8f}"
    return text if float(text) == value else plain(to_decimal(value))


def kline_row(row: Row, interval: int, unit: int = 1) -> list[int | str]:
    """`unit` is 1000 for microseconds. Trade counts and taker volumes are placeholders."""
    time, close, volume = row[0], row[4], row[5]
    last_instant = (time + interval) * unit - 1
    totals = (f"{close * volume:.8f}", int(volume > 0), "0.00000000", "0.00000000", "0")
    return [time * unit, *map(amount, row[1:]), last_instant, *totals]


def kline_event(symbol: str, interval: int, row: Row, now: int) -> Json:
    name = interval_name(interval)
    kline: Json = dict(zip("tohlcvTqnVQB", kline_row(row, interval), strict=True))
    trade = row[0] // interval if kline["n"] else -1
    kline |= {"s": symbol, "i": name, "f": trade, "L": trade, "x": now >= row[0] + interval}
    return {
        "stream": f"{symbol.lower()}@kline_{name}",
        "data": {"e": "kline", "E": now, "s": symbol, "k": kline},
    }


def book_event(instrument: Instrument, price: float, now: int, is_futures: bool) -> Json:
    """The spread is one tick."""
    bid, size = to_decimal(price), "1000.00000000"
    best = {"b": _fixed(bid), "B": size, "a": _fixed(bid + instrument.tick), "A": size}
    stamps: Json = {"e": "bookTicker", "E": now, "T": now} if is_futures else {}
    return {
        "stream": f"{instrument.symbol.lower()}@bookTicker",
        "data": stamps | {"u": now, "s": instrument.symbol} | best,
    }


def mark_event(symbol: str, price: float, next_funding: int, now: int) -> Json:
    """It shows the base rate, since the coming one would tell the future."""
    prices = dict.fromkeys("piP", amount(price))
    data = {
        "e": "markPriceUpdate",
        "E": now,
        "s": symbol,
        **prices,
        "r": amount(BASE_RATE),
        "T": next_funding,
    }
    return {"stream": f"{symbol.lower()}@markPrice", "data": data}


def funding_stamp(time: int) -> int:
    """Up to a few milliseconds late."""
    return time + time // HOUR % 7


def funding_entry(symbol: str, settlement: Settlement) -> Json:
    time, rate, mark = settlement
    values = {"fundingRate": amount(rate), "markPrice": amount(mark), "rateType": "Regular"}
    return {"symbol": symbol, "fundingTime": funding_stamp(time), **values}


def ticker(day: Candles) -> Json:
    """The short form of a symbol's last 24 hours."""
    return {
        "symbol": day.symbol,
        "openPrice": amount(day.open[0]),
        "highPrice": amount(day.high.max()),
        "lowPrice": amount(day.low.min()),
        "lastPrice": amount(day.close[-1]),
        "volume": f"{day.volume.sum():.8f}",
        "quoteVolume": f"{day.volume @ day.close:.8f}",
        "openTime": int(day.open_time[0]),
        "closeTime": int(day.known_at[-1]) - 1,
    }


def _filters(instrument: Instrument, notional: Json, faults: Faults) -> list[Json]:
    zero, step = _fixed(ZERO), _fixed(ZERO if faults.zero_step else instrument.step)
    filters: list[Json] = [
        {
            "filterType": "PRICE_FILTER",
            "minPrice": zero,
            "maxPrice": zero,
            "tickSize": _fixed(instrument.tick),
        },
        {
            "filterType": "LOT_SIZE",
            "minQty": _fixed(instrument.min_quantity),
            "maxQty": zero,
            "stepSize": step,
        },
        {"filterType": "MARKET_LOT_SIZE", "minQty": zero, "maxQty": zero, "stepSize": zero},
        notional,
    ]
    if faults.unknown_filter:
        filters.append({"filterType": "NOT_YET_INVENTED", "stepSize": "any"})
    return filters


def contract_entry(instrument: Instrument, status: str, faults: Faults) -> Json:
    notional = {"filterType": "MIN_NOTIONAL", "notional": _fixed(instrument.min_notional)}
    is_a_share = instrument.symbol in faults.tokenised_shares
    return {
        "symbol": instrument.symbol,
        "pair": instrument.symbol,
        "contractType": "TRADIFI_PERPETUAL" if is_a_share else "PERPETUAL",
        "deliveryDate": faults.delivery.get(instrument.symbol, _UNSCHEDULED),
        "status": status,
        "baseAsset": instrument.base,
        "quoteAsset": instrument.quote,
        "marginAsset": instrument.quote,
        "underlyingType": "EQUITY" if is_a_share else "COIN",
        "orderTypes": ["LIMIT", "MARKET"],
        "filters": _filters(instrument, notional, faults),
    }


def symbol_entry(instrument: Instrument, status: str, faults: Faults) -> Json:
    notional = {
        "filterType": "NOTIONAL",
        "minNotional": _fixed(instrument.min_notional),
        "applyMinToMarket": True,
        "maxNotional": _fixed(ZERO),
        "applyMaxToMarket": False,
        "avgPriceMins": 5,
    }
    is_a_share = is_named_as_a_share(instrument.symbol) or instrument.symbol in faults.tokenised_shares
    return {
        "symbol": instrument.symbol,
        "status": status,
        "baseAsset": instrument.base,
        "baseAssetPrecision": 8,
        "quoteAsset": instrument.quote,
        "quoteAssetPrecision": 8,
        "baseCommissionPrecision": 8,
        "quoteCommissionPrecision": 8,
        "orderTypes": ["LIMIT", "MARKET"],
        "quoteOrderQtyMarketAllowed": True,
        "isSpotTradingAllowed": True,
        "filters": _filters(instrument, notional, faults),
        "permissions": [],
        "permissionSets": [["SPOT", SHARES_GROUP] if is_a_share else ["SPOT"]],
    }


def _fixed(value: Decimal) -> str:
    return amount(float(value))
