"""Each day, hold the coin that rose most of late.

remem backtest --data candles --strategy examples/rotation.py --set days=60
"""

from remem.strategies import Market, Portfolio, Strategy, Targets


class Rotation(Strategy):
    every = "1d"
    days: int = 30
    weight: float = 0.4

    def targets(self, market: Market, portfolio: Portfolio) -> Targets | None:
        closes = {symbol: market.bars(symbol, "1d").close for symbol in market.symbols}
        gains = {symbol: c[-1] / c[-1 - self.days] - 1 for symbol, c in closes.items() if len(c) > self.days}
        if not gains:
            return None
        leaders = sorted(gains, key=lambda symbol: -gains[symbol])[:10]
        reason = f"{leaders[0]} did best over {self.days} days"
        return Targets({leaders[0]: self.weight}, reason, {symbol: gains[symbol] for symbol in leaders})
