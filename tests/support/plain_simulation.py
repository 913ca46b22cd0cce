"""A backtest as anyone would write it, in floats. It imports nothing of the project, and must not."""


def simulate(opens, closes, strategy, cash, fee):
    """The equity at each close.

    `opens` and `closes` have a list for each symbol. After each close `strategy(day, closes so far, weights,
    equity)` answers weights or None. Orders are sized at that close, and filled at the next open.
    """
    units, orders, curve = dict.fromkeys(closes, 0.0), {}, []
    for day in range(len(next(iter(closes.values())))):
        for symbol, change in sorted(orders.items(), key=lambda order: order[1] > 0):
            price = opens[symbol][day]
            change = min(change, cash / (price * (1 + fee)))
            units[symbol] += change
            cash -= change * price + abs(change) * price * fee
        values = {symbol: units[symbol] * closes[symbol][day] for symbol in units}
        curve.append(equity := cash + sum(values.values()))
        weights = {symbol: value / equity for symbol, value in values.items()}
        answer = strategy(day, {symbol: each[: day + 1] for symbol, each in closes.items()}, weights, equity)
        orders = {} if answer is None else _orders(answer, values, closes, day, equity, cash, fee)
    return curve


def _orders(answer, values, closes, day, equity, cash, fee):
    """Purchases are cut to what the cash and the sales should pay for."""
    gaps = {symbol: answer.get(symbol, 0) * equity - value for symbol, value in values.items()}
    orders = {}
    for symbol, gap in sorted(gaps.items(), key=lambda each: each[1] > 0):
        gap = min(gap, cash / (1 + fee))
        if abs(gap) > 1e-9 * equity:
            orders[symbol] = gap / closes[symbol][day]
            cash -= gap + abs(gap) * fee
    return orders
