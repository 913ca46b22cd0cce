"""The demo among perpetuals makes the fills and the payments of its own backtest."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from itertools import pairwise

import numpy as np

from remem.files import read_funding
from remem.home import Home
from remem.runtime.database import Database
from remem.settings import load_settings
from remem.settings.feed import FUTURES
from remem.times import DAY, HOUR, NEVER, iso
from remem_cli.home.backups import back_up, restore
from remem_feed.funding.store import FundingStore
from remem_feed.store import MIGRATIONS
from remem_lab.backtest.backtesting import Backtest
from tests.support.bots import Demo, make_settings
from tests.support.feeds import portfolios
from tests.support.homes import verify_home
from tests.support.markets import START, write_market
from tests.support.orders import gappy_hours

HISTORY, BARS = 150, 450
STRATEGY = """
from remem.strategies import Strategy, Target

class BothWays(Strategy):
    '''It leans against the last settlement, so one that is known too early or too late changes its fills.'''

    every = "4h"

    def targets(self, market, portfolio):
        answer = {}
        for symbol in market.symbols:
            close, rates = market.bars(symbol).close, market.funding(symbol)
            side = 1 if close[-1] > close[-9] else -1
            size = 0.7 if side * rates[-1] > 0 else 1.2
            answer[symbol] = Target(side * size, stop=close[-1] * (1 - side * 0.02))
        return answer
"""


def write_funding(folder):
    """Of one symbol alone: at changing intervals, some within a bar, some with a mark, and a day left out."""
    random = np.random.default_rng(3)
    times = START + np.cumsum(random.choice([2, 4, 8, 1.5], BARS) * HOUR).astype(int)
    times = times[(times - 1) // DAY != START // DAY + 10]
    rows = [f"{time},{random.normal(1e-4, 3e-4):.8f},{random.choice([0, 101.25])}\n" for time in times]
    (folder / "AUSDT-funding.csv").write_text("".join(["funding_time,funding_rate,mark_price\n", *rows]))


def test_across_kills_the_demo_makes_the_fills_and_payments_of_its_backtest(tmp_path):
    market = [gappy_hours(1, BARS, symbol) for symbol in ("AUSDT", "BUSDT")]
    live_from, data = START + HISTORY * HOUR, write_market(tmp_path / "data", market)
    write_funding(data)
    (path := tmp_path / "both_ways.py").write_text(STRATEGY)
    leverage = {"broker.max_leverage": 3}
    values = portfolios(main=str(path)) | leverage | {"embedding.provider": "hashing"}
    flags = ["--venue", FUTURES, "--data", data, "--funding", data, "--live-from", iso(live_from)]

    with Demo(tmp_path, *flags, "--speed", "max", settings=values) as demo:
        for bar in (40, 170):
            demo.api.wait_for_decisions(2 * bar)
            demo.stop()
            demo.start()
        demo.api.wait_for_the_end()
        fills = demo.api.all("fills")
    with closing(sqlite3.connect(demo.home.store("executor"))) as ledger:
        payments = ledger.execute("SELECT time, symbol, amount FROM payments ORDER BY id").fetchall()

    settings = make_settings(leverage | {"exchange.venue": FUTURES})
    run = Backtest(settings, path, start=live_from, funding=read_funding([data])).run(market).run
    columns = ("time", "symbol", "side", "priced_by")
    assert [
        (*map(each.get, columns), *(Decimal(each[name]) for name in ("quantity", "price", "fee")))
        for each in fills
    ] == [
        (iso(each.time), each.symbol, each.side, each.priced_by, each.quantity, each.price, each.fee)
        for each in run.executions
    ]
    assert sorted((time, symbol, Decimal(amount)) for time, symbol, amount in payments) == sorted(
        (each.time, each.symbol, each.amount) for each in run.transfers
    )
    held = [each.units_after for each in run.executions if each.symbol == "AUSDT"]
    assert any(before * after < 0 for before, after in pairwise(held)), "no flip"
    assert {("BUY", "stop"), ("SELL", "stop")} <= {(each["side"], each["priced_by"]) for each in fills}
    assert (np.abs(run.values()).sum(axis=1) > 2 * (run.cash() + run.values().sum(axis=1))).any()
    assert len(payments) > 60
    assert "charged the base rate, 0.01% in eight hours: AUSDT, BUSDT" in demo.log.read_text()
    assert verify_home(demo.home)[0] == []

    back_up(demo.home, tmp_path / "copy.tar.gz", None)
    restore(tmp_path / "copy.tar.gz", moved := Home(tmp_path / "moved"))
    assert load_settings(home=moved.root).exchange.venue == FUTURES
    with closing(Database(moved.store("feed"), MIGRATIONS)) as feed:
        kept = FundingStore(feed).read("AUSDT", 0, NEVER)
    assert kept == read_funding([data])["AUSDT"].completed_by(market[0]).rows
