"""A strategy file that uses every resting order."""

from remem.strategies import Strategy, Target


class Brackets(Strategy):
    """Trades BTC between close exits, and bids for any other coin at a price that never comes."""

    every = "15m"
    reach: float = 0.002

    def targets(self, market, portfolio):
        self.cache = object()
        if portfolio.weights.get("BTCUSDT"):
            return None
        return {symbol: self._target(symbol, market.bars(symbol).close[-1]) for symbol in market.symbols}

    def _target(self, symbol, price):
        if symbol != "BTCUSDT":
            return Target(0.2, limit=price // 2, stop=price // 3, take_profit=price, trail=0.08)
        step = price * self.reach
        return Target(0.4, limit=price - step / 10, stop=price - step, take_profit=price + step)
