"""With default settings a strategy is traded as it was written, and a limit applies where it was set."""

import numpy as np
import polars as pl
import pytest

from remem.files import read_candles
from remem.market.funding import Funding
from remem.settings import Settings
from remem.settings.loading import load_settings
from remem.strategies import Strategy, Target
from remem.times import DAY, HOUR, parse_time
from remem_lab.api import backtest
from remem_lab.backtest.backtesting import Backtest
from tests.support import plain_perpetuals, plain_simulation
from tests.support.bots import ROOT
from tests.support.markets import frame_of, from_closes, random_walk
from tests.support.orders import FUTURES

CASH, FEE_BPS = 10_000_000, 10
ONLY_FEES = {"broker.slippage_bps": 0, "broker.spread_ticks": 0, "broker.fee_asset": "quote"}


def buy_and_hold(day, closes, weights, equity):
    return None if day else {"BTCUSDT": 0.5, "ETHUSDT": 0.3}


def above_its_mean(day, closes, weights, equity):
    link = closes["LINKUSDT"]
    return {"LINKUSDT": 1.0} if day >= 49 and link[-1] > sum(link[-50:]) / 50 else {}


def monthly_rebalance(day, closes, weights, equity):
    return None if day % 30 else {"BTCUSDT": 0.4, "ETHUSDT": 0.3, "LINKUSDT": 0.2}


def weekly_purchase(day, closes, weights, equity):
    return None if day % 7 else {"ETHUSDT": weights["ETHUSDT"] + CASH / 500 / equity}


def rotation(day, closes, weights, equity):
    if day < 30:
        return None
    return {max(closes, key=lambda symbol: closes[symbol][-1] / closes[symbol][-31]): 1.0}


def as_strategy(rule):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            closes = {symbol: market.bars(symbol).close for symbol in market.symbols}
            return rule(len(closes["BTCUSDT"]) - 1, closes, portfolio.weights, portfolio.equity)

    return Mine


def daily(market_data, *coins):
    return [market_data / f"history_1d/{coin}USDT-1d.csv.gz" for coin in coins]


@pytest.fixture(params=["real", "seeded"])
def three_coins(request):
    if request.param == "seeded":
        return [random_walk(700, n, f"{coin}USDT", DAY) for n, coin in enumerate(("BTC", "ETH", "LINK"))]
    market = read_candles(daily(request.getfixturevalue("market_data"), "BTC", "ETH", "LINK"))
    return [candles.between(parse_time("2020-01-01")) for candles in market]


@pytest.mark.parametrize("rule", [buy_and_hold, above_its_mean, monthly_rebalance, weekly_purchase, rotation])
def test_a_common_strategy_equals_a_plain_simulation(rule, three_coins):
    opens, closes = ({c.symbol: getattr(c, name).tolist() for c in three_coins} for name in ("open", "close"))
    expected = plain_simulation.simulate(opens, closes, rule, CASH, FEE_BPS / 10_000)
    frames = {candles.symbol: frame_of(candles) for candles in three_coins}
    result = backtest(frames, as_strategy(rule), settings=ONLY_FEES | {"broker.cash": CASH}, store=False)
    np.testing.assert_allclose(result.equity["equity"], expected, rtol=1e-5)
    assert np.ptp(expected) > 0.01 * CASH


def strong_against_weak(hour, closes):
    """Twice a day: long the week's best coin, and short its worst, each with a stop 4% away."""
    if hour < 168 or hour % 12:
        return None
    worst, *_, best = sorted(closes, key=lambda symbol: closes[symbol][-1] / closes[symbol][-169])
    return {best: (0.9, closes[best][-1] * 0.96), worst: (-0.7, closes[worst][-1] * 1.04)}


def test_a_long_and_short_strategy_on_real_perpetuals_equals_a_plain_simulation(market_data):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            closes = {symbol: market.bars(symbol).close for symbol in market.symbols}
            answer = strong_against_weak(len(closes["BTCUSDT"]) - 1, closes)
            return answer and {symbol: Target(weight, stop=stop) for symbol, (weight, stop) in answer.items()}

    market = [each.between(parse_time("2023-01-01")) for each in read_candles([market_data / "perp_1h"])]
    rates = {
        c.symbol: dict(pl.read_csv(market_data / f"funding/{c.symbol}-funding.csv.gz").rows()) for c in market
    }
    rates = {s: {time // HOUR * HOUR: rate for time, rate in each.items()} for s, each in rates.items()}
    end = min(map(max, rates.values()))
    market = [each.between(end=end) for each in market]
    bars, plain = (
        {c.symbol: [row[1:5] for row in c.rows()] for c in market},
        plain_perpetuals.PlainAccount(1e10, 0.0005),
    )
    expected = plain_perpetuals.simulate(
        market[0].open_time.tolist(), bars, rates, strong_against_weak, plain
    )

    funding = {s: Funding.from_rows(s, [(*row, 0) for row in each.items()]) for s, each in rates.items()}
    values = FUTURES | ONLY_FEES | {"broker.cash": 10**10, "broker.max_leverage": 2}
    found = Backtest(Settings(), Mine, funding=funding).changed(values).run(market).run
    np.testing.assert_allclose(found.cash() + found.values().sum(axis=1), expected, rtol=1e-7)
    assert float(sum(each.fee for each in found.executions)) == pytest.approx(plain.fees_paid, rel=1e-7)
    assert float(-sum(each.amount for each in found.transfers)) == pytest.approx(plain.funding_paid, rel=1e-6)
    exits = {(each.side, each.exit_reason) for each in found.round_trips}
    assert exits == {(side, reason) for side in ("long", "short") for reason in ("strategy", "stop")}


def run(data, answer, every=None, **options):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return answer(market, portfolio)

    return backtest(data, Mine(every=every), store=False, **options)


def test_always_all_in_makes_what_holding_does(market_data):
    summary = run(daily(market_data, "BTC"), lambda *_: {"BTCUSDT": 1}, start="2020-01-01").summary
    assert summary["net_return"] == pytest.approx(14.02, abs=0.01)
    assert summary["net_return"] == pytest.approx(summary["hold"]["net_return"])


def test_link_above_its_mean_without_costs(market_data):
    def answer(market, _):
        closes = market.bars("LINKUSDT").close
        return {"LINKUSDT": 1} if len(closes) >= 50 and closes[-1] > closes[-50:].mean() else {}

    result = run(daily(market_data, "LINK"), answer, settings=ONLY_FEES | {"broker.fee_bps": 0})
    assert result.summary["net_return"] == pytest.approx(18.87, abs=0.01)


def test_a_winner_that_was_bought_once_is_left_alone(market_data):
    result = run(daily(market_data, "LINK"), lambda _, p: None if p.entry_prices else {"LINKUSDT": 0.4})
    assert result.fills["side"].to_list() == ["BUY"]


def test_a_weekly_purchase_is_made_every_week_and_nothing_is_sold(market_data):
    asked = []

    def answer(market, portfolio):
        asked.append(market.time)
        return {"LINKUSDT": portfolio.weights["LINKUSDT"] + 20 / portfolio.equity}

    fills = run(daily(market_data, "LINK"), answer, every="7d").run.executions
    assert [(each.decided_at, each.side) for each in fills] == [(time, "BUY") for time in asked[: len(fills)]]
    assert len(fills) >= len(asked) - 1 > 300
    assert [float(each.quantity * each.price) for each in fills] == pytest.approx([20] * len(fills), abs=1)


def test_the_settings_in_the_changelog_give_the_second_releases_result(market_data, tmp_path):
    """The figures are the release's own, without the stop-loss, which it sold at the next open."""
    block = (ROOT / "CHANGELOG.md").read_text().split("```toml")[1].split("```")[0]
    (path := tmp_path / "remem.toml").write_text(block)
    example = ROOT / "tests/fixtures/release-2/examples/rotation.py"
    market = read_candles(daily(market_data, "BTC", "ETH", "BNB", "SOL"))
    result = Backtest(load_settings(path), example).changed({"risk.stop_loss": 0}).run(market)
    summary, to_the_last_bar = result.summary, result.equity["equity"][-1] / 10_000 - 1
    assert (to_the_last_bar, len(result.fills)) == (pytest.approx(2.04842, abs=1e-5), 108)
    assert "Equity fell 30.4% from its peak" in summary["halted"]["reason"]


def test_a_function_is_traded_as_written_too():
    frame = frame_of(from_closes([100.0, 100, 50, 20, 200, 200], "AUSDT", DAY))
    result = backtest(frame, lambda bars: 1.0 if len(bars) == 1 else None, store=False)
    assert (result.summary["fills"], result.summary["net_return"]) == (1, pytest.approx(1, abs=0.005))


@pytest.mark.parametrize("name", ["weight-just-below-zero.py", "weights-just-over-one.py"])
def test_an_optimisers_round_off_fails_no_backtest(name):
    frames = {symbol: frame_of(from_closes([100.0] * 4, symbol, DAY)) for symbol in ("AUSDT", "BUSDT")}
    result = backtest(frames, ROOT / "tests/fixtures/cases" / name, store=False)
    assert result.summary["fills"] == (2 if "over" in name else 0)


def limits_in_force(plan):
    risk, gate = plan.rules.risk, plan.rules.gate
    found = {
        "cap": risk.max_symbol_exposure < 1,
        "stop": risk.stop_loss,
        "halt": risk.max_drawdown,
        "daily": risk.daily_loss,
        "waits": risk.min_hold_minutes or risk.cooldown_minutes,
        "band": gate.has_band,
    }
    return {name for name, applies in found.items() if applies}


ALL = {"cap", "stop", "halt", "daily", "waits", "band"}
SHARED = "[risk]\nstop_loss = 0.15\nmax_drawdown = 0.3\nmax_symbol_exposure = 0.5\n"


@pytest.mark.parametrize(
    ("strategy", "written", "expected"),
    [
        ("hybrid", "", ALL),
        ("mine.py", "", set()),
        ("hold", "", set()),
        ("sma", "", set()),
        ("constant", "", {"band"}),
        ("trend", "", {"band"}),
        ("slow_trend", "", {"band"}),
        ("debate", "", {"band"}),
        ("mine.py", "[risk]\ntarget_volatility = 'cautious'", set()),
        ("mine.py", SHARED, {"stop", "halt", "cap"}),
        ("mine.py", "[gate]\nband = 0.3", {"band"}),
        ("mine.py", "risk = { daily_loss = 0.05 }", {"daily"}),
        ("sma", SHARED, {"stop", "halt", "cap"}),
        ("constant", SHARED, {"cap", "band"}),
        ("hold", SHARED, {"cap"}),
        ("trend", "risk = { max_drawdown = 0.3 }", {"halt", "band"}),
    ],
)
def test_a_limit_applies_where_it_was_written(tmp_path, strategy, written, expected):
    (tmp_path / "mine.py").write_text((ROOT / "examples/rotation.py").read_text())
    (path := tmp_path / "remem.toml").write_text(f"[portfolios.mine]\nstrategy = '{strategy}'\n{written}")
    assert limits_in_force(Backtest.of_portfolio(load_settings(path), "mine")) == expected


def test_a_baseline_obeys_a_stop_that_is_set_by_a_flag():
    assert limits_in_force(Backtest(Settings(), "hold").changed({"risk.stop_loss": 0.1})) == {"stop"}
