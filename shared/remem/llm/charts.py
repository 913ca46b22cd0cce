"""Recent bars and the usual indicators, as a prompt gives them."""

from typing import Any

import numpy as np
import polars as pl

from remem.market.candles import Candles, Floats
from remem.times import interval_name

_MEANS = (20, 50, 200)
_WILDER_BARS, _BAND_BARS = 14, 20
_MACD_FAST, _MACD_SLOW, _MACD_SIGNAL = 12, 26, 9


def chart_of(candles: Candles, bars: int, unit: float) -> dict[str, Any]:
    """The last `bars`, with prices in multiples of `unit` and volume in multiples of its mean."""
    shown = candles[max(len(candles) - bars, 0) :]
    usual_volume = float(candles.volume[-_BAND_BARS:].mean()) or 1.0
    rows = [
        {
            **{
                name: price_text(price / unit)
                for name, price in zip(("open", "high", "low", "close"), prices, strict=True)
            },
            "volume": f"{volume / usual_volume:.1f}",
        }
        for _, *prices, volume in shown.rows()
    ]
    return {"interval": interval_name(candles.interval), "bars": rows, "indicators": indicators(candles)}


def price_text(price: float) -> str:
    """Five significant digits, and never an exponent."""
    return np.format_float_positional(price, precision=5, fractional=False, trim="-")


def indicators(candles: Candles) -> dict[str, str]:
    """Those for which there are enough bars. None depends on the price level."""
    close, last = candles.close, candles.close[-1]
    found = {
        f"against the {bars}-bar mean": f"{last / close[-bars:].mean() - 1:+.1%}"
        for bars in _MEANS
        if len(close) >= bars
    }
    if len(close) > _WILDER_BARS:
        found["RSI"] = f"{relative_strength(close):.0f}"
        found["ATR"] = f"{average_true_range(candles) / last:.2%}"
    if len(close) >= _BAND_BARS:
        found["Bollinger %B"] = f"{bollinger_position(close):.2f}"
    if len(close) >= _MACD_SLOW + _MACD_SIGNAL:
        found["MACD histogram"] = f"{macd_histogram(close) / last:+.2%}"
    return found


def relative_strength(close: Floats) -> float:
    changes = np.diff(close)
    gain, loss = _wilder_mean(np.maximum(changes, 0)), _wilder_mean(np.maximum(-changes, 0))
    return 100 * gain / (gain + loss) if gain + loss else 50.0


def average_true_range(candles: Candles) -> float:
    before = candles.close[:-1]
    return _wilder_mean(np.maximum(candles.high[1:], before) - np.minimum(candles.low[1:], before))


def bollinger_position(close: Floats) -> float:
    """0 at two deviations below the mean, and 1 at two above."""
    recent = close[-_BAND_BARS:]
    return 0.5 + float((close[-1] - recent.mean()) / (4 * recent.std())) if np.ptp(recent) else 0.5


def macd_histogram(close: Floats) -> float:
    prices = pl.Series(close)
    line = prices.ewm_mean(span=_MACD_FAST, adjust=False) - prices.ewm_mean(span=_MACD_SLOW, adjust=False)
    return float((line - line.ewm_mean(span=_MACD_SIGNAL, adjust=False))[-1])


def _wilder_mean(values: Floats) -> float:
    """It starts from the plain mean of the first values."""
    seeded = pl.Series([values[:_WILDER_BARS].mean(), *values[_WILDER_BARS:]])
    return float(seeded.ewm_mean(alpha=1 / _WILDER_BARS, adjust=False)[-1])
