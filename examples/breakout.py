"""Buy a coin when it closes at a new high, and sell it at a new low.

remem backtest --data candles --strategy examples/breakout.py --set bar=1d --set every=1d
"""

from remem.strategies import Market, Portfolio, Strategy


class Breakout(Strategy):
    every = "4h"
    bar: str = "4h"
    entry_bars: int = 20
    exit_bars: int = 10

    def targets(self, market: Market, portfolio: Portfolio) -> dict[str, float]:
        chosen = []
        for symbol in market.symbols:
            bars = market.bars(symbol, self.bar)
            if len(bars) <= max(self.entry_bars, self.exit_bars):
                continue
            at_a_high = bars.close[-1] > bars.high[-1 - self.entry_bars : -1].max()
            at_a_low = bars.close[-1] < bars.low[-1 - self.exit_bars : -1].min()
            is_held = symbol in portfolio.entry_prices
            if at_a_high or (is_held and not at_a_low):
                chosen.append(symbol)
        # A coin that is held keeps its present weight, which trades nothing. The others share the cash.
        not_held = len(market.symbols) - len(portfolio.entry_prices)
        stake = portfolio.cash / portfolio.equity / max(not_held, 1)
        return {symbol: portfolio.weights[symbol] or stake for symbol in chosen}
