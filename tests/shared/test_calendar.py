"""Closures and holes."""

import numpy as np
import pytest

from remem.market.calendar import Calendar, weekdays
from remem.times import DAY, HOUR, MINUTE, WEEK
from tests.support.markets import START


def every(interval, days=70):
    return np.arange(START, START + days * DAY, interval)


def on_weekdays(times, *sessions):
    hours = times % DAY / HOUR
    is_open = np.any([(start <= hours) & (hours < end) for start, end in sessions or [(0, 24)]], axis=0)
    return times[is_open & (weekdays(times) < 5)]


def without(times, day, length):
    start = START + day * DAY
    return times[(times < start) | (times >= start + length)]


def missing(times, interval):
    return [count for count in Calendar(times, interval).missing.tolist() if count]


NEW_YORK = on_weekdays(every(HOUR), (14, 21))
MARKETS = {
    "daily": (on_weekdays(every(DAY)), DAY),
    "Sunday to Thursday": (on_weekdays(every(DAY)) - DAY, DAY),
    "one session": (NEW_YORK, HOUR),
    "half past": (NEW_YORK + 30 * MINUTE, HOUR),
    "clocks change": (np.where(NEW_YORK > START + 60 * DAY, NEW_YORK - HOUR, NEW_YORK), HOUR),
    "a lunch break": (on_weekdays(every(5 * MINUTE), (1.5, 3.5), (5, 7)), 5 * MINUTE),
    "into each Saturday": (on_weekdays(every(HOUR), (8, 24)) + HOUR, HOUR),
    "forex": (on_weekdays(every(HOUR)) - 2 * HOUR, HOUR),
}


@pytest.mark.parametrize("market", MARKETS)
@pytest.mark.parametrize("closed", [0, 1, 7, 9])
def test_nights_weekends_and_holidays_are_no_holes(market, closed):
    times, interval = MARKETS[market]
    assert missing(without(times, 15, closed * DAY), interval) == []


@pytest.mark.parametrize(("market", "bars_a_week"), [("daily", 5), ("one session", 35)])
def test_three_weeks_are_a_hole_of_the_bars_that_would_have_traded(market, bars_a_week):
    times, interval = MARKETS[market]
    assert missing(without(times, 15, 3 * WEEK), interval) == [3 * bars_a_week]


@pytest.mark.parametrize("market", ["one session", "forex"])
def test_bars_missing_within_a_session_are_a_hole(market):
    assert missing(without(MARKETS[market][0], 15 + 16 / 24, 2 * HOUR), HOUR) == [2]


@pytest.mark.parametrize("interval", [HOUR, DAY, WEEK])
@pytest.mark.parametrize("days", [21, 70])
def test_a_week_missing_from_a_market_that_never_closes_is_a_hole(interval, days):
    assert missing(without(every(interval, days), 7, WEEK), interval) == [WEEK // interval]


def test_one_weekend_missing_from_such_a_market_is_a_hole():
    assert missing(without(every(DAY), 12, 2 * DAY), DAY) == [2]


def test_a_few_days_without_a_weekend_show_no_closures():
    assert missing(without(every(HOUR, 4), 1, 12 * HOUR), HOUR) == [12]


def test_a_few_saturday_bars_change_nothing():
    times = np.union1d(MARKETS["daily"][0], START + np.array([5, 19]) * DAY)
    assert missing(times, DAY) == []


@pytest.mark.parametrize(
    ("market", "day", "hours", "bars"),
    [
        ("one session", 15, 74, 23),
        ("one session", 18, 74, 9),
        ("one session", 15, 24, 7),
        ("forex", 15, 50, 50),
    ],
)
def test_a_gap_that_is_mid_session_at_both_ends_is_a_hole(market, day, hours, bars):
    assert missing(without(MARKETS[market][0], day + 16 / 24, hours * HOUR), HOUR) == [bars]


@pytest.mark.parametrize("market", ["one session", "half past", "clocks change"])
@pytest.mark.parametrize("day", [15, 64])
def test_a_half_day_before_a_holiday_is_no_hole(market, day):
    assert missing(without(MARKETS[market][0], day + 18 / 24, 30 * HOUR), HOUR) == []


@pytest.mark.parametrize(("interval", "days", "first", "length"), [(HOUR, 12, 2, 7), (DAY, 19, 5, 8)])
def test_a_hole_that_swallows_every_saturday_is_no_closure(interval, days, first, length):
    times = without(every(interval, days), first, length * DAY)
    assert missing(times, interval) == [length * DAY // interval]
