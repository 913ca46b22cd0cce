"""Hold a coin while the remembered moments most like this one went on to rise.

remem backtest --data candles --strategy examples/precedents.py --set least_up_share=0.65
"""

from remem.strategies import Market, Portfolio, Strategy, Targets


class FollowPrecedents(Strategy):
    every = "4h"
    least_up_share: float = 0.6

    def targets(self, market: Market, portfolio: Portfolio) -> Targets | None:
        recalled = {symbol: market.precedents(symbol) for symbol in market.symbols}
        up_shares = {symbol: found.up_share for symbol, found in recalled.items() if found}
        if not up_shares:
            return None
        hopeful = [symbol for symbol, share in up_shares.items() if share >= self.least_up_share]
        weights = {symbol: 0.5 / len(market.symbols) for symbol in hopeful}
        shown = {symbol: up_shares[symbol] for symbol in list(up_shares)[:10]}
        return Targets(weights, reason="These parts of the precedents rose", numbers=shown)
