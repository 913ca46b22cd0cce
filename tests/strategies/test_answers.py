"""What a strategy may answer beyond weights for the listed symbols."""

from types import SimpleNamespace

import pytest

from remem.strategies import Portfolio, Strategy, Targets
from remem.strategies.answers import StrategyError, ask

MARKET = SimpleNamespace(time=0, symbols=["BTCUSDT"])
WEIGHTS = {"BTCUSDT": 0.3, "LUNAUSDT": 0.2}


def answer_of(function):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return function(portfolio)

    return ask(Mine(), MARKET, Portfolio(100, 50, WEIGHTS, {}, WEIGHTS))


def test_repeating_its_own_targets_still_works_after_a_coin_has_left():
    assert answer_of(lambda portfolio: portfolio.targets) == Targets({"BTCUSDT": 0.3})


def test_half_of_a_surrogate_pair_is_made_storable():
    half = "moon \ud83d"
    assert answer_of(lambda _: Targets({}, half, {half: 1})) == Targets({}, "moon ?", {"moon ?": 1})

    def fail(_):
        raise ValueError(half)

    with pytest.raises(StrategyError, match=r"moon \?"):
        answer_of(fail)
