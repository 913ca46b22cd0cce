"""Books from before round trips were kept get them from their fills."""

from contextlib import closing

import pytest

from remem.contracts.executor import TradeFilter
from remem.contracts.feed import MarketInfo
from remem.portfolio.state import Holding, PortfolioState
from remem.runtime.database import Database
from remem.settings import Settings
from remem.strategies import Strategy
from remem.times import HOUR
from remem_executor.ledger import Ledger
from remem_executor.schema import MIGRATIONS
from remem_lab.backtest.backtesting import Backtest
from tests.support.orders import gappy_hours

FIGURES = ("opened", "closed", "entry_price", "exit_price", "net_return", "profit", "quantity", "fills")


class InAndOut(Strategy):
    def targets(self, market, portfolio):
        return {"AUSDT": [0.3, 0.6, 0.2, 0, 0][market.time // (7 * HOUR) % 5]}


@pytest.mark.parametrize("fee_asset", ["received", "quote"])
def test_the_migration_finds_the_round_trips_that_the_engine_does(tmp_path, fee_asset):
    plan = Backtest(Settings(), InAndOut).changed({"broker.fee_asset": fee_asset, "every": "7h"})
    run = plan.run([gappy_hours(1, 200, "AUSDT")]).run
    state = PortfolioState.opened("USDT", run.rules.broker.cash)
    state.holdings["AUSDT"] = Holding()
    times = dict.fromkeys(("history_start", "live_from", "watermark"), 0)
    rules = dict(run.listings.at(0).instruments)
    market = MarketInfo(source="replay", interval=HOUR, instruments=rules, symbols=["AUSDT"], **times)
    with closing(Database(tmp_path / "books", MIGRATIONS[:7])) as old, old.transaction():
        (ledger := Ledger(old)).save_market(market)
        ledger.open_state("main", state)
        old.execute("ALTER TABLE fills ADD COLUMN effect TEXT")  # today's ledger writes it
        for fill in run.executions:
            ledger.add_fill("main", fill, None)
        old.execute("ALTER TABLE fills DROP COLUMN effect")

    with closing(Database(tmp_path / "books", MIGRATIONS)) as new:
        found = Ledger(new).round_trips(TradeFilter(), 100, None).items[::-1]
        under_way = Ledger(new).state("main").holdings["AUSDT"].trip
    assert len(found) > 4
    for trip, expected in zip(found, run.round_trips, strict=True):
        assert [getattr(trip, name) for name in FIGURES] == pytest.approx(
            [getattr(expected, name) for name in FIGURES], rel=1e-7, abs=1e-7
        )
        assert (trip.exit_reason, trip.best_return) == ("strategy", None)
    assert [(under_way.opened, under_way.fills)] == [(each.opened, each.fills) for each in run.open_trips]
