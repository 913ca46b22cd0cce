"""The market as an agent reads it: what there is to trade and forecast, and its precedents."""

from remem.contracts.common import Message
from remem.contracts.feed import FeedApi, MarketInfo, MarketSource
from remem.contracts.memory import Memory, MemoryFilter, Pace, Search
from remem.contracts.peers import Peers
from remem.contracts.trial import PanelInfo
from remem.errors import UserError
from remem.market.panel import PanelScale
from remem.market.slow import SLOW_HORIZON
from remem.market.timescale import Timescale
from remem.money import Money, to_decimal
from remem.settings.feed import ExchangeSettings
from remem.text import first_few
from remem.times import interval_name
from remem_gateway.funding_pages import last_rates

MOST_PRECEDENTS = 100


class MarketSummary(Message):
    time: int
    """The market's own, which in a replay is not the wall clock's."""
    venue: str
    """On binance-futures a weight may be negative."""
    source: MarketSource
    interval: str
    symbols: list[str]
    """Those that can be traded."""
    watched: list[str]
    prices: dict[str, Money]
    """The last closes. Those of coins that only the panel has are as of the last round."""
    funding_rates: dict[str, float]
    """Of each traded perpetual's last settlement. Longs pay shorts a positive rate. Empty on spot."""
    panel: list[str]
    """The coins to forecast."""
    next_round_at: int | None
    """When the round begins that a forecast sent now counts for. Null with no trial."""
    round_ms: int


class MarketPrecedent(Message):
    symbol: str
    time: int
    similarity: float
    log_return: float
    """Over the horizon that followed."""
    rank: float | None
    """Of a relative one: from -0.5 for the panel's worst coin of that round to 0.5 for its best."""


class MarketPrecedents(Message):
    symbol: str
    timescale: Pace
    horizon_ms: int
    up_share: float | None
    """The part of `items` after which the price rose."""
    items: list[MarketPrecedent]
    """The most alike first."""


async def summarise(feed: FeedApi, exchange: ExchangeSettings) -> MarketSummary:
    market, panel = await feed.market(), await feed.panel()
    symbols = dict.fromkeys([*market.symbols, *market.watched, *panel.symbols])
    closes = {symbol: await _last_close(feed, market, symbol) for symbol in symbols}
    scale = PanelScale(market.interval)
    return MarketSummary(
        time=market.watermark,
        venue=exchange.venue,
        source=market.source,
        interval=interval_name(market.interval),
        symbols=market.symbols,
        watched=list(market.watched),
        prices={symbol: to_decimal(close) for symbol, close in closes.items() if close},
        funding_rates=await last_rates(feed, market) if exchange.is_futures else {},
        panel=panel.symbols,
        next_round_at=_next_round(market.watermark, panel, scale),
        round_ms=scale.round,
    )


async def _last_close(feed: FeedApi, market: MarketInfo, symbol: str) -> float:
    if symbol in market.known:
        return (await feed.closes(symbol, [market.watermark]))[0][1]
    scale = PanelScale(market.interval)
    end = market.watermark - scale.bar + 1
    rows = await feed.panel_candles(symbol, end - 2 * scale.round, end, 2 * scale.round // scale.bar)
    return rows[-1][4] if rows else 0.0


def _next_round(now: int, panel: PanelInfo, scale: PanelScale) -> int | None:
    if panel.first_round is None or not panel.symbols:
        return None
    return max(scale.round_at(max(now, panel.last_round or 0)) + scale.round, panel.first_round)


async def recall_precedents(peers: Peers, symbol: str, timescale: Pace, limit: int) -> MarketPrecedents:
    """Only numbers of the market's own episodes: no text, and nothing of what any portfolio did."""
    market = await peers.feed.market()
    known = (await peers.feed.panel()).symbols if timescale == "relative" else market.symbols
    if symbol not in known:
        raise UserError(
            f"There are no {timescale} precedents of {symbol}. Choose among {first_few(known, 40)}."
        )
    where = MemoryFilter(kind="episode", timescale=timescale)
    nearest = await peers.memory.search(Search(like_symbol=symbol, where=where, limit=limit))
    items = [each for each in map(_precedent, nearest.items) if each]
    horizons = {
        "fast": Timescale(market.interval).horizon,
        "slow": SLOW_HORIZON,
        "relative": PanelScale(market.interval).round,
    }
    return MarketPrecedents(
        symbol=symbol,
        timescale=timescale,
        horizon_ms=horizons[timescale],
        up_share=sum(each.log_return > 0 for each in items) / len(items) if items else None,
        items=items,
    )


def _precedent(episode: Memory) -> MarketPrecedent | None:
    outcome = episode.outcome or episode.relative_outcome
    if episode.kind != "episode" or not outcome or not episode.score:
        return None
    return MarketPrecedent(
        symbol=episode.symbols[0],
        time=episode.time,
        similarity=episode.score.relevancy,
        log_return=outcome.log_return,
        rank=episode.relative_outcome.rank if episode.relative_outcome else None,
    )
