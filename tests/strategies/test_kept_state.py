"""What a strategy assigns to itself."""

from collections import Counter, defaultdict, deque
from decimal import Decimal
from typing import ClassVar

import numpy as np
import pytest

from remem.errors import UserError
from remem.settings import Settings
from remem.strategies import Strategy
from remem.strategies.base import kept_state_of
from remem.strategies.catalog import from_object
from remem.times import HOUR
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START, random_walk

MARKET = [random_walk(50, 1, "AUSDT", HOUR)]


class Counting(Strategy):
    """Buys once it has counted ten bars, in each of the ways that people count."""

    bars: int = 0
    times: ClassVar[list] = []

    def __init__(self):
        self.recent = deque()

    def targets(self, market, portfolio):
        self.bars += 1
        self.times.append(market.time)
        self.recent.append(market.time)
        return {"AUSDT": 1} if self.bars == len(self.times) == len(self.recent) == 10 else None


@pytest.mark.parametrize("given", [Counting, Counting()], ids=["class", "instance"])
def test_it_is_kept_through_a_run_and_each_run_starts_anew(given):
    plan = Backtest(Settings(), given)
    for result in (plan.run(MARKET), plan.run(MARKET)):
        assert [each.time for each in result.run.executions] == [START + 10 * HOUR]
        assert result.summary["params"]["bars"] == 0
    assert Counting.times == []


class Loaded(Strategy):
    def __init__(self):
        self.table, self.peaks, self.spare, self.model = [0.5] * 600_000, defaultdict(float), 1, object()


def restarted(strategy, kept):
    text, forgotten = kept.written()
    kept_state_of(new := from_object(type(strategy), {})).restore(text)
    return new, forgotten


@pytest.mark.slow
def test_plain_data_comes_back_with_its_types_and_the_rest_is_named():
    kept = kept_state_of(strategy := from_object(Loaded, {}))
    plain = {
        "numbers": [1, 2.5, True, None, float("inf"), Decimal("0.1"), 10**30],
        "text": "caf\u00e9 \ud83d",
        "by_time": {1_700_000_000_000: ("BUY", [1.0]), ("A", 2): {"tuple": []}},
        "counts": Counter(A=2),
    }
    vars(strategy).update(plain, price=np.float64(1.5), hours=np.arange(3), cycle=[])
    strategy.cycle.append(strategy.cycle)
    strategy.peaks["A"] = 7.0
    del strategy.spare
    new, forgotten = restarted(strategy, kept)
    assert repr({name: getattr(new, name) for name in plain}) == repr(plain)
    assert (new.price, new.peaks["A"], new.peaks["B"], len(new.table)) == (1.5, 7, 0, 600_000)
    assert forgotten == ("model", "hours", "cycle")
    assert not {"spare", "hours"} & vars(new).keys()


def test_going_back_undoes_all_that_was_plain_since():
    kept = kept_state_of(strategy := from_object(Counting, {}))
    strategy.times.append(1)
    before, _ = kept.written()
    strategy.times.append(2)
    strategy.bars, strategy.peak = 2, 9.5
    kept.restore(before)
    assert (strategy.times, strategy.bars, hasattr(strategy, "peak")) == ([1], 0, False)


@pytest.mark.parametrize("hoard", [lambda: "x" * 1_000_001, lambda: [[0] * 10**4] * 10**6])
def test_too_much_fails_a_backtest_as_it_would_the_live_bot(hoard):
    class Hoarding(Strategy):
        def targets(self, market, portfolio):
            self.count, self.everything = 1, hoard()

    with pytest.raises(UserError, match=r"Hoarding keeps over 1 MB on self, with self\.everything"):
        Backtest(Settings(), Hoarding).run(MARKET)


def test_going_back_leaves_what_has_become_no_plain_data_and_drops_what_is_too_large():
    kept = kept_state_of(strategy := from_object(Counting, {"bars": 0}))
    strategy.bars, strategy.hoard = np.ones(2), [[0] * 10**3] * 10**4
    kept.restore("")
    assert (strategy.bars.tolist(), hasattr(strategy, "hoard")) == ([1, 1], False)
