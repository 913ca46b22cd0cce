"""Names each symbol whose bars do not come in time, and the cause."""

from collections import defaultdict
from collections.abc import Sequence

from remem.times import MINUTE, iso
from remem_feed import metrics
from remem_feed.live import LiveMarket
from remem_feed.publisher import BarPublisher


def stale_symbols(
    publisher: BarPublisher, symbols: Sequence[str], now: int, live: LiveMarket | None, connected: bool
) -> list[str]:
    """A symbol is named before three bars have passed. Those that fare alike share a sentence."""
    market = publisher.market
    metrics.BAR_AGE.set(max(0, now - max(map(publisher.next_open, market.symbols))) / 1000)
    metrics.INTERVAL.set(market.interval / 1000)
    patience = market.interval + min(MINUTE * max(1, market.speed / 60), 1.5 * market.interval)
    stale: dict[tuple[int, str], list[str]] = defaultdict(list)
    for symbol in publisher.trading(symbols):
        since = publisher.last_timely(symbol)
        if publisher.next_open(symbol) > now + patience:
            stale[since, "the store holds a bar that is dated in the future"].append(symbol)
        elif now - since > patience:
            arriving = now - publisher.next_open(symbol) <= patience
            stale[since, _cause(symbol, publisher, live, connected, arriving)].append(symbol)
    return [
        f"The feed is stale for {', '.join(names)}: no timely bar since {iso(since)}, because {cause}."
        for (since, cause), names in stale.items()
    ]


def _cause(
    symbol: str, publisher: BarPublisher, live: LiveMarket | None, connected: bool, arriving: bool
) -> str:
    if not connected:
        return "the exchange's stream is down"
    if live and symbol in live.gaps.held:
        return "new bars wait for missed ones, which REST has not given yet"
    if live and not live.gaps.has_caught_up:
        return "the missed bars have not been fetched yet"
    if arriving:
        return "the last bars came more than risk.stale_after_s after their close"
    if symbol in publisher.impossible:
        return "the exchange sends impossible bars"
    if publisher.market.source == "replay":
        return "the replayed data has none"
    return "the exchange sends none, though trading is not halted"


def halted_symbols(publisher: BarPublisher, symbols: Sequence[str]) -> list[str]:
    known = publisher.market.known
    return [
        f"The exchange lists {symbol} as {status}, so it "
        f"{'has no new bars' if symbol in publisher.market.watched else 'is not traded'}."
        for symbol in symbols
        if (status := known[symbol].status) != "TRADING"
    ]
