"""What a strategy may answer beyond weights for the listed symbols."""

from types import SimpleNamespace

import pytest

from remem.portfolio.targets import Allocation
from remem.strategies import Portfolio, Strategy, Targets
from remem.strategies.answers import StrategyError
from remem.strategies.base import asker_of

MARKET = SimpleNamespace(time=0, _listed={"BTCUSDT", "ETHUSDT"})
WEIGHTS = {"BTCUSDT": 0.3, "LUNAUSDT": 0.2}


def answer_of(function):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return function(portfolio)

    return asker_of(Mine()).ask(MARKET, Portfolio(100, 50, WEIGHTS, {}, WEIGHTS, {}, {}))


def test_repeating_its_own_targets_still_works_after_a_coin_has_left():
    assert answer_of(lambda portfolio: portfolio.targets) == Allocation({"BTCUSDT": 0.3})


def test_half_of_a_surrogate_pair_is_made_storable():
    half = "moon \ud83d"
    assert answer_of(lambda _: Targets({}, half, {half: 1})) == Allocation({}, "moon ?", {"moon ?": 1})

    def fail(_):
        raise ValueError(half)

    with pytest.raises(StrategyError, match=r"moon \?"):
        answer_of(fail)


def test_an_optimisers_round_off_is_forgiven():
    assert answer_of(lambda _: {"BTCUSDT": 1.0, "ETHUSDT": -1e-10}) == Allocation({"BTCUSDT": 1.0})
    scaled = answer_of(lambda _: {"BTCUSDT": 0.60003, "ETHUSDT": 0.40002})
    assert scaled.weights == pytest.approx({"BTCUSDT": 0.6, "ETHUSDT": 0.4}, abs=1e-12)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"BTCUSDT": -1e-8}, "nothing is sold short"),
        ({"BTCUSDT": 0.6, "ETHUSDT": 0.4002}, "add up to 1.0002"),
    ],
)
def test_more_than_round_off_is_refused(weights, cause):
    with pytest.raises(StrategyError, match=cause):
        answer_of(lambda _: weights)
