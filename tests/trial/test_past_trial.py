"""The entrants over past rounds, and the trial in a backtest."""

from dataclasses import replace

import numpy as np
import pytest

from remem.errors import UserError
from remem.market.panel import PanelScale, rounds_of
from remem.memory.relative import recall
from remem.memory.relative.recall import RelativeEpisodes, recall_rounds, relative_vectors
from remem.scoring.rounds import Scorecard
from remem.settings import Settings
from remem.strategies import Strategy
from remem.times import DAY, HOUR
from remem.trial.network import cuts_until
from remem.trial.past import PastTrial
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START
from tests.support.ranked_markets import coins

HOURLY = PanelScale(HOUR)


def trial_of(market, start_day):
    rounds = rounds_of(market, HOURLY, START, int(market[0].known_at[-1]))
    return PastTrial(rounds, START + start_day * DAY, HOURLY, Settings())


def scores_of(trial):
    entrants = trial.baselines() | trial.learners()
    return {name: Scorecard.of(trial.rounds, each.forecasts).scores.mean() for name, each in entrants.items()}


def test_recall_is_the_mean_rank_of_the_nearest_that_had_ended_and_are_still_remembered(monkeypatch):
    monkeypatch.setattr(recall, "REMEMBERED", remembered := 30 * DAY)
    rounds = rounds_of(coins(), HOURLY, START, START + 50 * DAY)
    episodes, recalled = RelativeEpisodes.of(rounds), recall_rounds(rounds, START)
    assert np.isnan(recalled[:102]).all()
    for row in (110, len(rounds) - 1):
        age = rounds.times[row] - episodes.known_at
        known = np.flatnonzero((age >= 0) & (age < remembered))
        distances = ((episodes.vectors[known] - relative_vectors(rounds.states[row, 3])) ** 2).sum(axis=1)
        nearest = known[np.argsort(distances, kind="stable")[:256]]
        assert recalled[row, 3] == pytest.approx(episodes.ranks[nearest].mean() / 1e4, abs=1e-6)


@pytest.mark.slow
def test_memory_and_the_deep_path_find_an_effect_that_no_straight_line_can():
    trial = trial_of(coins(12, 24 * 200, effect=lambda last: 0.5 * (np.minimum(np.abs(last), 2) - 0.8)), 150)
    scores = scores_of(trial)
    assert abs(scores["reversal"]) < 0.1 < scores["recall"]
    assert scores["network"] > scores["recall"] - 0.02
    assert Scorecard.of(trial.rounds, trial.network(["memory"])).scores.mean() > 0.1


@pytest.mark.slow
def test_in_noise_nobody_has_skill_and_nothing_is_traded():
    trial = trial_of(coins(12, 24 * 120), 40)
    assert max(map(abs, scores_of(trial).values())) < 0.04
    assert trial.leans(()) == []


@pytest.mark.slow
def test_no_forecast_or_lean_changes_with_what_came_later():
    market, end = coins(10, 24 * 70, effect=lambda last: -0.6 * last), START + 55 * DAY
    whole, cut = trial_of(market, 30), trial_of([each.between(end=end) for each in market], 30)
    for name, (_, forecasts) in cut.learners().items():
        np.testing.assert_array_equal(forecasts, whole.learners()[name].forecasts[: len(forecasts)], name)
    assert cut.leans(()) == [lean for lean in whole.leans(()) if lean.time <= end] != []


def test_the_network_is_fitted_ever_more_seldom():
    assert (cuts_until(0, 600 * DAY) // DAY).tolist() == [0, 14, 28, 56, 112, 224, 404, 584]


class Reverting(Strategy):
    def forecast(self, market):
        closes = {symbol: market.bars(symbol).close for symbol in market.panel}
        return {symbol: each[-5] / each[-1] for symbol, each in closes.items()}


def test_a_strategy_with_a_forecast_is_scored_beside_the_baselines():
    market = coins(effect=lambda last: -0.3 * last)
    summary = Backtest(Settings(), Reverting, start=START + 10 * DAY).run(market).summary
    own = summary["skill"]["strategy"]
    assert list(summary["skill"]) == ["strategy", "reversal", "momentum", "low_volatility"]
    assert (own["rounds"], own["verdict"], own["against_reversal"], summary["fills"]) == (
        239,
        "ahead",
        "too_early",
        0,
    )
    assert own["score"] == pytest.approx(summary["skill"]["reversal"]["score"], abs=0.01)
    assert own["interval"][0] < own["score"] < own["interval"][1]
    too_few = Backtest(Settings(), Reverting).run(market[:7])
    assert too_few.summary["skill"] == {}
    assert "A round takes 8 coins" in too_few.warnings[-1]


def test_a_list_of_picks_is_told_why_it_scores_nothing():
    class Picks(Strategy):
        def forecast(self, market):
            return dict.fromkeys(market.panel[:3], 1)

    assert (
        "Give the other coins a lower number"
        in Backtest(Settings(), Picks).run(coins(hours=200)).warnings[-1]
    )


def test_shares_are_a_panel_too():
    shares = [
        replace(each, symbol=letter * 3) for each, letter in zip(coins(8, 200), "ACDEFGHK", strict=True)
    ]
    assert Backtest(Settings(), Reverting).run(shares).summary["skill"]["strategy"]["rounds"] > 20


def test_a_property_or_a_parameter_that_is_called_forecast_is_left_alone():
    class WithProperty(Strategy):
        def targets(self, market, portfolio):
            self.last = 1
            return {"C00USDT": self.forecast}

        @property
        def forecast(self):
            return self.last / 10

    class WithParameter(Strategy):
        forecast: float = 0.1

        def targets(self, market, portfolio):
            return {"C00USDT": self.forecast}

    for strategy in (WithProperty, WithParameter):
        result = Backtest(Settings(), strategy).run(coins(hours=100))
        assert result.summary["fills"] > 0
        assert "forecast" not in " ".join(result.warnings)


def test_a_forecast_comes_after_that_times_answer_and_before_the_next_on_the_same_instance():
    heard = []

    class Both(Strategy):
        def targets(self, market, portfolio):
            self.last_asked = market.time

        def forecast(self, market):
            heard.append((market.time, self.last_asked, int(market.bars(market.panel[0]).known_at[-1])))
            return None if len(heard) % 2 else dict.fromkeys(market.panel, 1)

    own = Backtest(Settings(), Both, start=START + 40 * DAY).run(coins()).summary["skill"]["strategy"]
    assert heard == [
        (time,) * 3 for time in range(START + 40 * DAY + 4 * HOUR, START + 50 * DAY + 1, 4 * HOUR)
    ]
    assert (own["rounds"], own["missed"]) == (29, 29)


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        (lambda market: [1, 2], "forecast a list. Answer a dict"),
        (lambda market: {"BTC": 1}, "forecast the unknown symbol 'BTC'. `market.panel` has C00USDT"),
        (lambda market: {"C00USDT": "up"}, "forecast 'up' for C00USDT, which is no number"),
        (lambda market: market.bars("C00USDT", "15m"), "A forecast sees bars of 1h or a multiple"),
    ],
)
def test_a_forecast_that_cannot_be_scored_is_explained(forecast, message):
    class Mine(Strategy):
        def forecast(self, market):
            return forecast(market)

    with pytest.raises(UserError, match=message):
        Backtest(Settings(), Mine).run(coins(hours=100))


def test_a_helper_that_is_called_forecast_does_not_enter_and_that_is_said():
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return None

        def forecast(self, closes):
            return closes[-1]

    result = Backtest(Settings(), Mine).run(coins(hours=100))
    assert "strategy" not in result.summary["skill"]
    assert "write it as forecast(self, market)" in result.warnings[-1]
