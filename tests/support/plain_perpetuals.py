"""A futures account as the exchange describes it: a wallet, and an entry price for each position.

It is in floats. It imports nothing of the project, and must not.
"""

HOUR = 3_600_000


class PlainAccount:
    def __init__(self, wallet, fee):
        self.wallet, self.fee, self.sizes, self.entries = wallet, fee, {}, {}
        self.fees_paid = self.funding_paid = 0.0

    def trade(self, symbol, change, price):
        size, entry = self.sizes.get(symbol, 0.0), self.entries.get(symbol, 0.0)
        self.wallet -= (fee := abs(change) * price * self.fee)
        self.fees_paid += fee
        if size * change >= 0:
            self.entries[symbol] = (size * entry + change * price) / (size + change)
        elif abs(change) <= abs(size):
            self.wallet -= change * (price - entry)
        else:
            self.wallet += size * (price - entry)
            self.entries[symbol] = price
        self.sizes[symbol] = size + change

    def settle(self, symbol, rate, mark):
        self.wallet -= (owed := self.sizes.get(symbol, 0.0) * mark * rate)
        self.funding_paid += owed

    def equity(self, prices):
        return self.wallet + sum(size * (prices[s] - self.entries[s]) for s, size in self.sizes.items())


def simulate(times, bars, rates, strategy, account):
    """The equity at each hour's close.

    For each symbol, `bars` has a list of opens, highs, lows and closes, and `rates` the funding rate by time.
    `strategy(hour, closes so far)` answers None, or a weight and a stop by symbol.
    """
    orders, stops, curve, closes = {}, {}, [], {symbol: [] for symbol in bars}
    for hour, opened_at in enumerate(times):
        for symbol, each in bars.items():
            first, high, low, close = each[hour]
            if change := orders.pop(symbol, 0):
                account.trade(symbol, change, first)
            size, stop = account.sizes.get(symbol, 0), stops.get(symbol)
            if size > 0 and low <= stop:
                account.trade(symbol, -size, min(stop, first))
            elif size < 0 and high >= stop:
                account.trade(symbol, -size, max(stop, first))
            account.settle(symbol, rates[symbol].get(opened_at + HOUR, 0), close)
            closes[symbol].append(close)
        curve.append(equity := account.equity({symbol: each[-1] for symbol, each in closes.items()}))
        if (answer := strategy(hour, closes)) is not None:
            for symbol in bars:
                weight, stops[symbol] = answer.get(symbol, (0, None))
                orders[symbol] = weight * equity / closes[symbol][-1] - account.sizes.get(symbol, 0)
                if not weight and symbol in account.sizes:
                    orders[symbol] = -account.sizes[symbol]
    return curve
