"""The yardstick from the feed's prices, and the lead over it."""

from types import SimpleNamespace

import numpy as np
import pytest

from remem.market.timescale import Timescale
from remem.runtime.database import Database
from remem.times import DAY, HOUR, MINUTE
from remem_feed.closes import closes_by
from remem_feed.daily.store import DailyStore
from remem_feed.store import MIGRATIONS, CandleStore
from remem_gateway.standings.judging import lead_of
from remem_gateway.standings.price_history import PriceHistory, grid_times
from tests.support.markets import START, from_closes


def lead_after(days, edge_a_day, seed, portfolios=1, bill=0.0):
    """A portfolio that strays from its yardstick by 0.5% a day, with fat tails."""
    rng = np.random.default_rng(seed)
    market = rng.normal(0, 0.01, days)
    own = market + edge_a_day + 0.005 * rng.standard_t(4, days) / np.sqrt(2)
    curves = (np.exp(np.append(0, np.cumsum(each))) for each in (own, market))
    return lead_of(START + DAY * np.arange(days + 1), *curves, bill, portfolios)


def test_even_a_large_lead_is_too_early_to_tell_in_the_first_month():
    lead = lead_after(29, 0.02, seed=0)
    assert lead.value > 0.5
    assert (lead.low, lead.high, lead.verdict) == (None, None, "too_early")


@pytest.mark.parametrize(("edge", "verdict"), [(0.002, "ahead"), (-0.002, "behind")])
def test_a_year_shows_a_true_edge(edge, verdict):
    assert {lead_after(365, edge, seed, portfolios=8).verdict for seed in range(10)} == {verdict}


def test_the_bill_lowers_the_lead_and_more_portfolios_widen_its_interval():
    alone, among_eight = lead_after(100, 0, 1), lead_after(100, 0, 1, portfolios=8, bill=0.01)
    assert among_eight.value == pytest.approx(alone.value - 0.01)
    # The logarithms in the bound: sqrt(log(145 / 45 * 160**2) / log(145 / 45 * 20**2))
    assert (among_eight.high - among_eight.low) / (alone.high - alone.low) == pytest.approx(1.257, rel=0.02)


@pytest.mark.parametrize("days", [0.01, 3, 40, 365])
def test_the_grid_has_every_start_and_midnight_and_stays_small(days):
    starts, end = {START + 7 * MINUTE, START + 9 * MINUTE}, START + round(days * 1440) * MINUTE + MINUTE
    times = grid_times(starts, end, MINUTE)
    assert {*starts, *range(START + DAY, end, DAY), end} <= set(times.tolist())
    assert len(times) <= 403


def feed_of(folder, *market):
    database = Database(folder / "feed.db", MIGRATIONS)
    bars, asked = CandleStore(database), []
    for candles in market:
        bars.add(candles)

    async def closes(symbol, times):
        asked.append(times)
        return closes_by(bars, DailyStore(database), symbol, times)

    return SimpleNamespace(closes=closes, asked=asked, database=database)


async def test_daily_bars_give_the_prices_whose_finer_bars_are_gone(tmp_path):
    feed = feed_of(tmp_path, from_closes([5, 6, 7], interval=HOUR, start=START + 2 * DAY))
    feed.database.execute("INSERT INTO daily VALUES ('BTCUSDT', ?, 1, 3, 1, 3, 1, 1)", (START,))
    times = [START, START + DAY, START + 2 * DAY + 90 * MINUTE]
    assert await feed.closes("BTCUSDT", times) == [(0, 0), (START + DAY, 3), (START + 2 * DAY + HOUR, 5)]


async def test_a_coin_counts_only_while_it_is_chosen_and_has_bars_and_a_swap_is_no_gain(tmp_path):
    def hourly(symbol, price, first_day, days):
        return from_closes([price] * 24 * days, symbol, HOUR, START + first_day * DAY)

    feed = feed_of(
        tmp_path,
        *(
            hourly("LATE", 2, 0, 12),
            hourly("DEAD", 3, 0, 2),
            hourly("SWAP", 1, 0, 2),
            hourly("SWAP", 1000, 4, 8),
        ),
    )
    history, times = PriceHistory(), START + DAY * np.arange(1, 12)
    listings = [(START, ["DEAD", "SWAP"]), (START + 3 * DAY, ["LATE", "DEAD", "SWAP"])]
    question = feed, times, ["LATE", "DEAD", "SWAP"], listings, Timescale(HOUR)
    prices = await history.at(*question)
    assert prices.listed.sum(axis=1).tolist() == [2, 2, 3, 3, 3, 3, 3, 3, 2, 2, 2]
    assert prices.values.tolist() == [[2, 3, 1]] * 11
    await history.at(*question)
    assert feed.asked[-1] == [times[-1]]
