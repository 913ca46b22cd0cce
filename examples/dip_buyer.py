"""Buy a dip while BTC trends up. Leave by an ROI table, a stop, a trailing stop or a signal.

remem backtest --data candles --strategy examples/dip_buyer.py --set market.watch=BTCUSDT
"""

import talib

from remem.strategies import Market, Portfolio, Strategy, Target

FEE, MINUTE = 0.001, 60_000


def rsi(bars):
    return talib.RSI(bars.close, 14)


def uptrend(bars):
    return bars.close > talib.SMA(bars.close, 200)


class DipBuyer(Strategy):
    roi = {0: 0.06, 720: 0.04, 2160: 0.01}  # from so many minutes on, take this profit
    stop: float = 0.05
    trail: float = 0.02
    trail_from: float = 0.03
    buy_rsi: int = 30
    slots: int = 2
    peaks = {}  # state: the highest price of each position

    def targets(self, market: Market, portfolio: Portfolio) -> dict[str, Target]:
        # An answer replaces all resting orders, so it names every position that is to stay.
        held = portfolio.entry_prices
        answer = {symbol: kept for symbol in held if (kept := self.keep(symbol, market, portfolio))}
        btc_rises = market.indicator(uptrend, "BTCUSDT", "4h")[-1]
        for symbol in market.symbols:
            has_room = symbol not in held and len(answer) < self.slots
            if btc_rises and has_room and market.indicator(rsi, symbol)[-1] < self.buy_rsi:
                free = 1 - sum(target.weight for target in answer.values())
                cost = market.bars(symbol).close[-1] / (1 - FEE)
                self.peaks[symbol] = 0
                answer[symbol] = self.with_exits(min(1 / self.slots, free), cost, minutes=0, peak=0)
        return answer

    def keep(self, symbol: str, market: Market, portfolio: Portfolio) -> Target | None:
        """A position at its present weight, which trades nothing. None if it is to be sold now."""
        bars, cost = market.bars(symbol), portfolio.entry_prices[symbol]
        minutes = (market.time - portfolio.entry_times[symbol]) / MINUTE
        self.peaks[symbol] = max(self.peaks.get(symbol, 0), bars.high[-1])
        target = self.with_exits(portfolio.weights[symbol], cost, minutes, self.peaks[symbol])
        is_between = target.stop < bars.close[-1] < target.take_profit  # the table may step below the price
        is_overbought = market.indicator(rsi, symbol)[-1] > 70
        return target if is_between and not is_overbought else None

    def with_exits(self, weight: float, cost: float, minutes: float, peak: float) -> Target:
        """`cost` includes the fee. As in Freqtrade, the stop counts no fee, and a profit counts both."""
        bought_at, break_even = cost * (1 - FEE), cost / (1 - FEE)
        roi = self.roi[max((start for start in self.roi if start <= minutes), default=0)]
        return Target(
            weight,
            stop=bought_at * (1 - self.stop),
            take_profit=break_even * (1 + roi),
            trail=self.trail if peak > break_even * (1 + self.trail_from) else None,
        )
