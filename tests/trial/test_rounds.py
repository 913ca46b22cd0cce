"""The panel's rounds, from bars."""

from dataclasses import replace

import numpy as np
import pytest

from remem.market.panel import PanelScale, Rounds, may_be_in_panel, rounds_of
from remem.times import DAY, HOUR, MINUTE
from tests.support.markets import START, from_closes, random_walk
from tests.support.ranked_markets import coins

HOURLY, PANEL, END = PanelScale(HOUR), coins(), START + 1_200 * HOUR


def test_a_state_is_a_coins_move_in_its_own_deviations_less_the_panels_mean():
    rounds, row = rounds_of(PANEL, HOURLY, START, END), 999
    logs, weights = np.log([each.close for each in PANEL]).T, 0.5 ** (np.arange(720)[::-1] / 72)
    deviations = np.sqrt(weights @ np.diff(logs, axis=0)[row - 720 : row] ** 2 / weights.sum())
    found, moves = (
        rounds.between(START + (row + 1) * HOUR, END)[:1],
        (logs[row] - logs[row - 24]) / deviations,
    )
    assert found.feature("return_1d")[0] == pytest.approx((moves - moves.mean()) / 24**0.5, abs=1e-4)
    assert found.outcomes[0] == pytest.approx((logs[row + 4] - logs[row]) / deviations / 2, abs=1e-5)
    assert not (rounds.times % (4 * HOUR)).any()


def test_a_round_is_the_same_from_just_its_own_bars_as_from_all_and_later_ones():
    time = START + 1_000 * HOUR
    recent = [each.between(time - HOURLY.warm_up, time) for each in PANEL]
    whole = rounds_of(PANEL, HOURLY, START, END).known_at(time)
    assert rounds_of(recent, HOURLY, time, time).message(0) == whole.message(len(whole) - 1)
    assert whole.message(len(whole) - 1).returns is None


def test_minutes_give_the_rounds_of_their_hours():
    minutes = [random_walk(60 * 100, seed, f"C{seed}USDT") for seed in range(8)]
    one, other = (
        rounds_of(panel, PanelScale(MINUTE), START, START + 100 * HOUR)
        for panel in (minutes, [each.resampled(HOUR) for each in minutes])
    )
    assert len(one) > 5
    np.testing.assert_array_equal(one.states, other.states)


def test_a_round_takes_eight_coins_that_move_and_have_a_price():
    still, ended = from_closes(np.ones(1_200), "PEGUSDT", HOUR), PANEL[0][:600]
    rounds = rounds_of([ended, still, *PANEL[1:8]], HOURLY, START, END)
    assert rounds.times[-1] == START + 600 * HOUR
    assert "PEGUSDT" not in rounds.coins_at(END)
    assert np.isnan(rounds.outcomes[-1]).all()
    assert [may_be_in_panel(each, "USDT", []) for each in ("SOLUSDT", "USDCUSDT", "ETHBTC")] == [
        True,
        False,
        False,
    ]


def test_with_daily_bars_each_is_a_round():
    daily = [replace(each, interval=DAY, open_time=START + DAY * np.arange(1_200)) for each in PANEL]
    daily = [replace(each, close=100 * (each.close / 100) ** 3) for each in daily]
    rounds = rounds_of(daily, PanelScale(DAY), START + 100 * DAY, START + 110 * DAY)
    assert np.diff(rounds.times).tolist() == [DAY] * 10
    assert rounds.returns[0, 0] == pytest.approx(np.log(daily[0].close[100] / daily[0].close[99]))


def test_messages_carry_the_rounds_whole():
    rounds = rounds_of([PANEL[0][300:], *PANEL[1:]], HOURLY, START, START + 500 * HOUR)
    again = Rounds.of_messages([*map(rounds.message, range(len(rounds)))])
    for name in ("times", "states", "volatilities", "returns", "early_returns"):
        np.testing.assert_array_equal(getattr(again, name), getattr(rounds, name))
