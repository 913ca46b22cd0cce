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
        best = max(gains, key=lambda symbol: gains[symbol])
        return Targets({best: self.weight}, reason=f"{best} did best over {self.days} days", numbers=gains)
