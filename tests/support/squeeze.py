"""A market of perpetuals whose first coin stands at 100, and gaps to 150 after twelve hours of trading."""

import numpy as np

from remem.market.candles import Candles
from remem.market.funding import Funding
from remem.times import HOUR
from tests.support.arena import COINS, LIVE_FROM, TRADED
from tests.support.markets import START

RATE = 0.001
"""Of every settlement, which comes each eight hours."""
BARS_BEFORE_THE_GAP = 12


def _squeezed(candles):
    """Its history is left as it is, so that it has a volatility."""
    is_live, has_gapped = (candles.open_time >= LIVE_FROM + bars * HOUR for bars in (0, BARS_BEFORE_THE_GAP))
    history = (candles.open, candles.high, candles.low, candles.close)
    prices = (np.where(is_live, np.where(has_gapped, 150.0, 100.0), each) for each in history)
    return Candles(candles.symbol, HOUR, candles.open_time, *prices, candles.volume)


MARKET = [each.between(0, LIVE_FROM + 20 * HOUR) for each in (_squeezed(COINS[0]), *COINS[1:])]
FUNDING = {
    symbol: Funding.from_rows(
        symbol, [(time, RATE, 0) for time in range(START, LIVE_FROM + 20 * HOUR, 8 * HOUR)]
    )
    for symbol in TRADED
}
