from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remem.market import trend
from remem.market.candles import Candles
from remem.market.feature_sets import rearranged
from remem.market.slow import SLOW_COLUMN, SLOW_FEATURES, SlowFrame, slow_volatility, trend_rule
from remem.market.slow_frames import SlowFrames
from remem.times import DAY
from tests.support.markets import from_closes
from tests.support.slow_markets import FIRST_DAY, daily_coin

COIN = daily_coin("trend", 500, seed=0)
WHOLE = SlowFrame.of(COIN)


def days_of(closes):
    return from_closes(closes, interval=DAY, start=FIRST_DAY)


@settings(max_examples=15)
@given(days=st.integers(1, 500))
def test_a_days_state_is_the_same_to_the_last_digit_whatever_follows(days):
    np.testing.assert_array_equal(SlowFrame.of(COIN[:days]).states, WHOLE.states[:days])


def test_a_coin_joins_on_its_sixtieth_day():
    assert WHOLE.ready.tolist() == [False] * 59 + [True] * 441


def test_a_state_is_in_force_from_its_days_close_for_under_a_week():
    last = int(WHOLE.known_at[-1])
    times = np.array([FIRST_DAY, last - 1, last, last + 7 * DAY - 1, last + 7 * DAY])
    assert WHOLE.rows_at(times).tolist() == [-1, 498, 499, 499, -1]


def test_the_state_of_a_steady_rise_can_be_worked_out():
    state = dict(
        zip(SLOW_FEATURES, SlowFrame.of(days_of(np.exp(0.02 * np.arange(400)))).states[-1], strict=True)
    )
    assert state["return_3d"] == pytest.approx(np.sqrt(3), abs=0.01)
    assert state["return_14d"] == pytest.approx(np.sqrt(14), abs=0.01)
    assert state["vol_level"] == pytest.approx(np.log(0.02 * np.sqrt(365) / 0.5), abs=0.01)
    assert [state[name] for name in ("breakout", "momentum", "crossover", "trend", "vol_14d")] == [
        1,
        1,
        1,
        1,
        0,
    ]


def test_a_channel_is_entered_on_a_high_and_left_at_a_trailing_stop():
    # Only the 5-day channel exists yet. It is entered at 14 with a stop at 12, which trails up to 15.
    closes = np.array([10, 11, 12, 13, 14, 18, 15, 14.4, 15])
    assert (trend.breakout(closes) * 9).tolist() == [0, 0, 0, 0, 1, 1, 1, 0, 0]
    closes[7] = 15.2
    assert (trend.breakout(closes) * 9).tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 0]


def test_momentum_is_the_share_of_lookbacks_that_rose():
    fell_for_ten_days = np.concatenate([np.arange(100.0, 400), np.arange(398.0, 388, -1)])
    assert trend.momentum(fell_for_ten_days)[-1] == pytest.approx(4 / 6)


def test_the_rule_holds_less_of_a_wilder_coin_and_never_borrows():
    state = np.zeros(len(SLOW_FEATURES))
    state[[SLOW_COLUMN["trend"], SLOW_COLUMN["vol_level"]]] = 0.6, np.log(2)
    assert [trend_rule(state, target) for target in (0.25, 0.5, 2)] == [0.15, 0.3, 0.6]


def test_a_price_that_never_moves_has_a_state_and_no_trend():
    states = SlowFrame.of(days_of(np.ones(100))).states[-1]
    assert np.isfinite(states).all()
    assert trend_rule(states, 0.5) == 0


def test_windows_keep_their_length_in_days_over_weekends():
    weekdays = COIN[np.arange(500) % 7 < 5]
    state = SlowFrame.of(weekdays).states[-1]
    move = state[SLOW_COLUMN["return_14d"]] * slow_volatility(state) * np.sqrt(14 / 365)
    assert move == pytest.approx(np.log(COIN.close[-1] / COIN.close[-15]), abs=1e-3)


def test_a_reused_ticker_starts_again_as_a_young_coin():
    prices = {name: getattr(COIN[310:], name) * 1e4 for name in ("open", "high", "low", "close")}
    frame = SlowFrame.of(Candles.join([COIN[:300], replace(COIN[310:], **prices)]))
    assert np.flatnonzero(np.diff(frame.ready)).tolist() == [58, 299, 358]
    assert np.abs(frame.outcomes()[0].log_return).max() < 1


def test_an_outcome_is_the_next_week_and_is_known_when_that_has_closed():
    outcomes, known_at = WHOLE.outcomes()
    assert outcomes.index.tolist() == list(range(59, 493))
    assert outcomes.log_return == pytest.approx(np.log(COIN.close[66:] / COIN.close[59:-7]), abs=1e-8)
    assert known_at.tolist() == COIN.known_at[66:].tolist()


def test_days_that_come_in_batches_or_twice_give_the_same_frame():
    frames = SlowFrames.of({COIN.symbol: COIN[:400]})
    assert frames.extend({COIN.symbol: COIN[390:400].rows()}) == []
    (changed,) = frames.extend({COIN.symbol: COIN[395:].rows()})
    np.testing.assert_array_equal(changed.states, WHOLE.states)


def test_stored_states_are_read_by_the_names_of_their_features():
    assert rearranged(np.array([[1.0, 2.0]]), ("a", "b"), ("b", "new", "a")).tolist() == [[2, 0, 1]]
