"""`market.indicator`: the values that a strategy would work out itself, at a fraction of the cost."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import talib
from talib import abstract

from remem.errors import UserError
from remem.strategies import Strategy
from remem.times import DAY, HOUR, to_datetime
from remem_lab.backtest.backtesting import Backtest
from tests.support.bots import make_settings
from tests.support.markets import START, random_walk

COIN = random_walk(300, 1, "AUSDT", HOUR)
WITH_HOLES = COIN[np.arange(300) % 17 != 5]


def asked(ask, candles=COIN):
    """What `ask(self, market)` gives on each bar."""
    seen = []

    class Asking(Strategy):
        length: int = 3

        def mean(self, bars):
            return talib.SMA(bars.close, self.window())

        def window(self):
            return self.length

        def targets(self, market, portfolio):
            seen.append(ask(self, market))

    Backtest(make_settings(), Asking).run([candles])
    return seen


def rsi(bars, days):
    return talib.RSI(bars.close, days)


@pytest.mark.parametrize("candles", [COIN, WITH_HOLES])
@pytest.mark.parametrize("interval", [None, "4h"])
def test_each_bar_is_shown_what_the_closed_bars_alone_would_give(candles, interval):
    def both(_, market):
        if len(bars := market.bars("AUSDT", interval)):
            return market.indicator(rsi, "AUSDT", interval, days=5), rsi(bars, 5)
        return [], []

    pairs = asked(both, candles)
    assert np.isfinite(pairs[-1][0][-1])
    for shown, own in pairs:
        np.testing.assert_array_equal(shown, own)


@pytest.mark.parametrize("form", ["function", "lambda", "partial"])
def test_a_function_is_called_a_few_times_and_not_on_every_bar(form):
    calls = iter(range(1_000))

    def counted(bars, factor=2):
        next(calls)
        return bars.close * factor

    def ask(self, market):
        self.bars_seen = market.time
        forms = {
            "function": counted,
            "lambda": lambda bars: counted(bars, self.length - 1),
            "partial": partial(counted, factor=2),
        }
        return market.indicator(forms[form], "AUSDT")[-1]

    assert asked(ask) == (2 * COIN.close).tolist()
    assert next(calls) < 20


def test_a_method_follows_the_state_that_it_reads():
    def ask(self, market):
        self.length = 2 + market.time // DAY % 2
        return market.indicator(self.mean, "AUSDT")[-1], market.bars("AUSDT").close[-self.length :].mean()

    shown, expected = np.array(asked(ask)[3:]).T
    np.testing.assert_allclose(shown, expected)


def test_several_lines_come_as_a_tuple_or_by_name():
    def bands(bars):
        return talib.BBANDS(bars.close, 5)

    def macd(bars):
        return abstract.MACD(bars.to_pandas())

    def rising(bars):
        return bars.to_polars().select(up=pl.col("close") > pl.col("close").shift(1))

    def ask(_, market):
        return [market.indicator(function, "AUSDT") for function in (bands, macd, rising)]

    (_, middle, _), by_name, flags = asked(ask)[99]
    assert middle[-1] == pytest.approx(COIN.close[95:100].mean())
    assert by_name["macdsignal"][-1] == talib.MACD(COIN.close[:100])[1][-1]
    assert flags["up"][1:].tolist() == (np.diff(COIN.close[:100]) > 0).tolist()


def closes(bars):
    return bars.to_pandas()["close"]


def tomorrow(bars):
    return closes(bars).shift(-1)


def centred(bars):
    return closes(bars).rolling(5, center=True).mean()


def scaled(bars):
    return bars.close / bars.close.mean()


def backfilled(bars):
    return closes(bars).rolling(20).mean().bfill()


def days_close(bars):
    return closes(bars).resample("1D").last().reindex(closes(bars).index, method="ffill")


def rare_peek(bars):
    return np.append(np.diff(bars.close) > np.sort(np.diff(COIN.close))[-3], False)


@pytest.mark.parametrize("function", [tomorrow, centred, scaled, backfilled, days_close, rare_peek])
def test_one_that_looks_ahead_is_refused_by_name(function):
    with pytest.raises(UserError, match=f"The indicator `{function.__name__}` looks ahead"):
        asked(lambda _, market: market.indicator(function, "AUSDT"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda bars: np.diff(bars.close), "gave 0 values for 1 bars. It must give one for each"),
        (lambda bars: bars.close[-1], "gave a single value"),
        (lambda bars: None, "gave None"),
        (talib.RSI, "`RSI` cannot use the bars as they are"),
        (lambda bars: bars["close"], "Write bars.close"),
        ("rsi", "takes a function of bars first, and got 'rsi'"),
    ],
)
def test_what_is_no_indicator_is_explained(function, message):
    with pytest.raises(UserError, match=message):
        asked(lambda _, market: market.indicator(function, "AUSDT"))


def test_the_latest_two_values_can_be_read_before_a_bar_has_closed():
    def ask(_, market):
        low, _, high = market.indicator(lambda bars: talib.BBANDS(bars.close, 2), "AUSDT", "1d")
        return len(low), high[-2], high[-1]

    counts, before, latest = np.array(asked(ask)).T
    assert counts[[0, 22, 23, 47]].tolist() == [0, 0, 1, 2]
    assert (np.isnan(before).sum(), np.isnan(latest).sum()) == (71, 47)


def test_the_values_cannot_be_changed():
    with pytest.raises(UserError, match="read-only"):
        asked(lambda _, market: market.indicator(rsi, "AUSDT", days=2).fill(0))


def test_bars_become_frames_of_numbers_and_times():
    by_pandas, by_polars = COIN.to_pandas(), COIN.to_polars()
    assert by_pandas.index[0] == by_polars["open_time"][0] == to_datetime(START)
    assert by_pandas["high"].tolist() == by_polars["high"].to_list() == COIN.high.tolist()
    by_pandas.iloc[0, 0] = 0
    assert COIN.open[0] != 0


def test_a_lambda_follows_what_it_reads_through_an_object_or_a_helper():
    def ask(self, market):
        self.length = 2 + market.time // DAY % 2
        self.settings = getattr(self, "settings", None) or SimpleNamespace()
        self.settings.factor = self.length
        by_object = market.indicator(lambda bars: bars.close * self.settings.factor, "AUSDT")
        by_helper = market.indicator(lambda bars: scaled_by_length(self, bars), "AUSDT")
        return by_object[-1] == by_helper[-1] == market.bars("AUSDT").close[-1] * self.length

    assert all(asked(ask))


def scaled_by_length(strategy, bars):
    return bars.close * strategy.length


def test_nothing_of_the_later_bars_can_be_left_on_the_strategy():
    def ask(self, market):
        seen = vars(self).setdefault("seen", [])

        def telling(bars):
            vars(self)["seen"].append(len(bars))
            return bars.close

        market.indicator(telling, "AUSDT")
        return max(seen) <= len(market.bars("AUSDT"))

    assert all(asked(ask))


def test_a_parameter_may_have_a_value_for_each_known_bar():
    def ratio(bars, other):
        return bars.close / other

    def ask(_, market):
        days = market.bars("AUSDT", "1d")
        return market.indicator(ratio, "AUSDT", "1d", other=days.open)[-1] if len(days) > 1 else None

    assert asked(ask)[-1] == COIN.close[287] / COIN.open[264]
