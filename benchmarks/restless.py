"""The hardest case for latency: a user's strategy that reads every symbol and trades on every bar."""

from remem.strategies import Strategy


class Restless(Strategy):
    def targets(self, market, portfolio):
        best = max(market.symbols, key=lambda symbol: market.bars(symbol).close[-60:].std())
        return {best: 0.1 + 0.01 * (market.time // 60_000 % 2)}
