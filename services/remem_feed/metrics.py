"""The feed's own metrics."""

import structlog
from prometheus_client import Counter, Gauge

from remem.market.candles import Row
from remem_feed.binance.payloads import is_possible

log = structlog.get_logger()

BAR_AGE = Gauge("remem_feed_last_bar_age_seconds", "Market time since the newest stored bar closed")
INTERVAL = Gauge("remem_feed_interval_seconds", "The bar interval")
CONNECTED = Gauge("remem_feed_connected", "Whether the exchange's stream is connected")
RECONNECTS = Counter("remem_feed_reconnects", "Connections to the exchange that were lost or refused")
BARS = Counter("remem_feed_bars", "Bars published")
REFUSED = Counter("remem_feed_refused", "Impossible bars and unreadable messages from the exchange")
HOLES = Counter("remem_feed_holes", "Stretches for which the exchange has no candles")
RATE_LIMITED = Counter("remem_feed_rate_limited", "Replies with HTTP 429 or 418")
NEWS = Counter("remem_feed_news", "News items published")


def admit(symbol: str, row: Row) -> bool:
    """Whether a bar is possible. One that is not is counted and logged."""
    if is_possible(row):
        return True
    REFUSED.inc()
    log.warning("Refused an impossible bar", symbol=symbol, bar=repr(row))
    return False
