"""The state from which a live strategy is asked, after a failure, a late bar or a restart."""

from pathlib import Path

import pytest

from remem.market.timescale import Timescale
from remem.portfolio.state import NOTHING_KEPT
from remem.portfolio.steps import Listing
from remem.strategies import Portfolio
from remem.strategies.catalog import StrategySource
from remem.strategies.recent import Latest, RecentMarket
from remem.times import HOUR, MINUTE
from remem_executor.strategy_worker import Question, RoundQuestion, Start, StrategyWorker
from tests.support.markets import START, from_closes
from tests.support.portfolios import BTC, ETH

CODE = b"""
from collections import deque
from remem.strategies import Strategy, Targets

class Counting(Strategy):
    def __init__(self):
        self.plain, self.other = [], deque()

    def targets(self, market, portfolio):
        self.plain.append(market.time)
        self.other.append(market.time)
        assert portfolio.cash >= 0
        counts = {"plain": len(self.plain), "other": len(self.other)}
        return Targets({}, numbers=counts) if portfolio.cash else None
"""
LISTING = Listing({each.symbol: each for each in (BTC, ETH)}, frozenset({"BTCUSDT", "ETHUSDT"}))


def started():
    worker, market, sent = StrategyWorker(), RecentMarket(Timescale(MINUTE), 100), {}
    worker(Start(StrategySource("counting", Path("counting.py").absolute(), CODE), {}, MINUTE, 100))

    def ask(minute, state, symbols=LISTING.symbols, cash=1):
        for symbol in symbols:
            market.add(from_closes([100] * minute, symbol))
        market.latest = Latest(START + minute * MINUTE, LISTING)
        update = market.update_for(sent)
        return worker(Question(update, Portfolio(1, cash, {}, {}, {}, {}, {}), state))

    return ask


@pytest.fixture
def ask():
    return started()


def test_after_a_restart_it_has_its_plain_data_and_the_rest_was_named(ask):
    kept = ask(2, ask(1, "").kept.after).kept
    assert kept.forgotten == ("other",)
    assert started()(3, kept.after).targets.numbers == {"plain": 3, "other": 1}


def test_asked_again_with_a_late_bar_it_starts_from_all_that_it_had_before(ask):
    first = ask(2, ask(1, "").kept.after, ["BTCUSDT"])
    again = ask(2, first.kept.before, ["ETHUSDT"])
    assert again.targets.numbers == first.targets.numbers == {"plain": 2, "other": 2}


def test_if_it_then_answers_none_its_first_answer_stands_with_its_state(ask):
    first = ask(1, "", ["BTCUSDT"])
    assert ask(1, first.kept.before, ["ETHUSDT"], cash=0) == first._replace(targets=None)


def test_what_it_assigned_before_it_failed_is_undone(ask):
    state = ask(1, "").kept.after
    assert "AssertionError" in ask(2, state, cash=-1).message
    assert ask(3, state).targets.numbers["plain"] == 2


def test_a_forecast_reads_the_panels_bars_and_what_it_assigns_is_kept():
    code = b"""
from remem.strategies import Strategy

class Ranking(Strategy):
    def forecast(self, market):
        self.rounds = getattr(self, "rounds", 0) + 1
        return {symbol: market.bars(symbol, "4h").close[-1] * self.rounds for symbol in market.panel}
"""
    worker, market, time = StrategyWorker(), RecentMarket(Timescale(MINUTE), 100), START + 4 * HOUR
    assert worker(
        Start(StrategySource("ranking", Path("ranking.py").absolute(), code), {}, MINUTE, 100)
    ).forecasts
    market.coins, market.latest = ["SOLUSDT"], Latest(time, LISTING)
    market.add_panel_bars(from_closes([1, 2, 3, 4, 5], "SOLUSDT", HOUR))
    first = worker(RoundQuestion(market.update_for(sent := {}, with_panel=True), time, NOTHING_KEPT))
    second = worker(RoundQuestion(market.update_for(sent, with_panel=True), time, first.kept))
    assert (first.values, second.values) == ({"SOLUSDT": 4}, {"SOLUSDT": 8})
