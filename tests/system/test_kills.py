"""A strategy with state and resting orders loses nothing when the bot is killed."""

import random

from remem.times import HOUR, iso
from remem_lab.backtest.backtesting import Backtest
from tests.support.bots import Demo, make_settings
from tests.support.homes import verify_home
from tests.support.markets import START, write_market
from tests.support.orders import gappy_hours

HISTORY, BARS = 150, 700
STRATEGY = """
from remem.strategies import Strategy, Target

def mean(bars, hours):
    return bars.to_polars()["close"].rolling_mean(hours)

class Patient(Strategy):
    '''Each purchase depends on every bar before it, and on every round trip.'''

    def __init__(self):
        self.above, self.entries = {}, {}

    def targets(self, market, portfolio):
        answer, is_new = {**portfolio.weights, **portfolio.orders}, False
        self.entries.update(dict.fromkeys(portfolio.entry_times.values(), True))
        for symbol in market.symbols:
            price = market.bars(symbol).close[-1]
            is_above = price > market.indicator(mean, symbol, hours=9)[-1]
            self.above[symbol] = self.above.get(symbol, 0) + is_above
            if not portfolio.weights[symbol] and self.above[symbol] % 3 == 0:
                limit = price * 0.997 if len(self.entries) % 2 else None
                size = 0.2 + len(self.entries) % 5 / 50
                answer[symbol], is_new = Target(size, trail=0.02, take_profit=price * 1.03, limit=limit), True
        return answer if is_new else None
"""


def test_killed_at_random_bars_the_demo_makes_the_fills_of_its_backtest(tmp_path):
    market, live_from = (
        [gappy_hours(1, BARS, symbol) for symbol in ("AUSDT", "BUSDT")],
        START + HISTORY * HOUR,
    )
    (path := tmp_path / "patient.py").write_text(STRATEGY)
    others = set(make_settings().running_portfolios) - {"main"}
    values = {"portfolios.main.strategy": str(path), "embedding.provider": "hashing"}
    values |= {f"portfolios.{name}.enabled": False for name in others}
    flags = [
        "--data",
        write_market(tmp_path / "data", market),
        "--live-from",
        iso(live_from),
        "--speed",
        "max",
    ]

    with Demo(tmp_path, *flags, settings=values) as demo:
        for bar in sorted(random.Random(7).sample(range(BARS - HISTORY - 100), 4)):
            demo.api.wait_for_decisions(2 * bar)
            demo.stop()
            demo.start()
        demo.api.wait_for_the_end()
        fills, trips = demo.api.all("fills"), demo.api.all("round-trips")

    run = Backtest(make_settings(), path, start=live_from).run(market).run
    made = [
        (each["time"], each["symbol"], each["priced_by"], each["quantity"], each["price"]) for each in fills
    ]
    assert [(*each[:3], *map(float, each[3:])) for each in made] == [
        (iso(each.time), each.symbol, each.priced_by, float(each.quantity), float(each.price))
        for each in run.executions
    ]
    figures = ("net_return", "best_return", "worst_return", "exit_reason")
    assert [[each[name] for name in figures] for each in trips] == [
        [getattr(each, name) for name in figures] for each in run.round_trips
    ]
    assert {each["priced_by"] for each in fills} == {"open", "limit", "stop", "take_profit"}
    assert len(trips) > 50
    assert verify_home(demo.home)[0] == []
