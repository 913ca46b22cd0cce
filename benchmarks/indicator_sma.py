"""An SMA cross written with `market.indicator`, which is asked on every bar."""

from remem.strategies import Strategy


def sma(bars, length):
    return bars.to_polars()["close"].rolling_mean(length)


class Cross(Strategy):
    def targets(self, market, portfolio):
        fast = market.indicator(sma, "BTCUSDT", length=20)
        slow = market.indicator(sma, "BTCUSDT", length=60)
        if fast[-1] > slow[-1]:
            return None if portfolio.weights["BTCUSDT"] else {"BTCUSDT": 1.0}
        return {} if portfolio.weights["BTCUSDT"] else None
