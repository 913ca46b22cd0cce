import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.times import DAY, HOUR, MINUTE, iso
from remem_lab.api import backtest
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation.look_ahead import same_past
from tests.support.bots import BUSY, as_environment, make_settings
from tests.support.markets import START, frame_of, from_closes, random_walk, scenario, write_market
from tests.support.processes import remem

SETTINGS = make_settings(BUSY)
MARKET = scenario(hours=12, history_days=3)
FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}


@pytest.fixture(scope="module")
def policy(checkpoint):
    """Trusted, so that its view on direction would show any leak too."""
    policy = Policy.load(checkpoint, Timescale(MINUTE), SETTINGS.prior)
    return replace(policy, card=policy.card.model_copy(update={"trust": 1.0}))


def test_the_broker_reproduces_the_peers_sma_result_to_the_cent(market_data, monkeypatch):
    for name, value in as_environment({"broker.fee_asset": "quote", "broker.spread_ticks": 0}).items():
        monkeypatch.setenv(name, value)
    data = market_data / "spot_1m/BTCUSDT-1m-2025-05-20_2025-08-18.csv.gz"
    flags = ["--strategy", "sma", "--quantity", 0.1, "--cash", 100_000, "--slippage-bps", 0, "--json"]
    result = json.loads(remem("backtest", "--data", data, *flags).stdout)
    assert (result["bars"], result["sales"]) == (130_708, 1_276)
    assert (round(result["net_return"] * 1e5, 2), round(result["costs"] * 1e5, 2)) == (-28_822.43, 28_416.33)


@settings(max_examples=10)
@given(
    minute=st.integers(1, 700),
    seed=st.integers(0, 99),
    strategy=st.sampled_from(["hybrid", "hybrid", "trend", "sma"]),
)
def test_changing_later_data_changes_no_earlier_decision(policy, minute, seed, strategy):
    plan = Backtest(SETTINGS, strategy, policy, MARKET.live_from)
    assert same_past(plan, MARKET.market, MARKET.live_from + minute * MINUTE, seed)


def test_the_look_ahead_check_catches_a_leak():
    class Leaky(Backtest):
        def run_on(self, data):
            closes = data.candles("BTCUSDT").close
            return Backtest(SETTINGS, lambda _: min(closes[-1] / closes[0] / 2, 1)).run_on(data)

    assert not same_past(Leaky(SETTINGS, "hold"), [random_walk(200)], START + HOUR)


def test_figures_match_a_worked_example():
    candles = from_closes([100, 100, 110, 88, 121], interval=DAY)
    summary = Backtest(make_settings(FREE), "hold").run([candles]).summary
    daily = np.array([0, 0, 0.1, -0.2, 0.375])
    assert (summary["net_return"], summary["max_drawdown"]) == pytest.approx((0.21, 0.2), abs=1e-4)
    assert summary["sharpe"] == pytest.approx(daily.mean() / daily.std() * math.sqrt(365), rel=1e-3)
    assert (summary["mean_exposure"], summary["costs"]) == pytest.approx((0.8, 0), abs=1e-4)


def test_holding_buys_a_symbol_whose_first_order_fell_into_a_hole():
    holed, whole = random_walk(50)[np.delete(np.arange(50), [1, 2, 3])], random_walk(50, symbol="ETHUSDT")
    assert set(Backtest(SETTINGS, "hold").run([holed, whole]).fills["symbol"]) == {"BTCUSDT", "ETHUSDT"}


def test_a_market_that_rests_at_weekends_has_a_shorter_year():
    candles = random_walk(52 * 7 * 24, interval=HOUR)
    curve = Backtest(SETTINGS, "hold").run([candles[(candles.open_time - START) // DAY % 7 < 5]]).curve
    assert (curve.years, curve.days_a_year) == pytest.approx((1, 261), rel=0.02)


def test_symbols_and_months_add_up_to_the_whole():
    market = [random_walk(70 * 24, seed, symbol, HOUR) for seed, symbol in enumerate(MARKET.symbols)]
    summary = Backtest(SETTINGS, "trend").run(market).summary
    for key in ("net_return", "costs", "mean_exposure", "fills"):
        assert sum(row[key] for row in summary["by_symbol"].values()) == pytest.approx(summary[key])
    assert np.prod([1 + row["net_return"] for row in summary["by_month"].values()]) == pytest.approx(
        1 + summary["net_return"]
    )


def test_flat_bars_keep_every_number_finite(policy):
    for candles in (
        from_closes([100.0] * 3000, volume=np.zeros(3000)),
        from_closes([100.0] * 30, volume=np.zeros(30)),
    ):
        result = Backtest(SETTINGS, policy=policy).run([candles])
        json.dumps(result.summary, allow_nan=False)
        assert np.isfinite(result.run.wanted[1440:]).all()


async def test_a_notebook_backtests_a_frame_with_its_own_strategy_and_the_hybrid(checkpoint):
    def rising(bars):
        return 0.5 if bars.close[-1] > bars.close[-60:].mean() else 0.0

    frame = {"BTCUSDT": frame_of(MARKET.market[0])}
    own = backtest(frame, rising, start=iso(MARKET.live_from), settings={"broker.fee_bps": 5})
    assert own.summary["fills"] == len(own.fills) > 4
    assert own.equity["equity"][-1] == pytest.approx(10_000 * (1 + own.summary["net_return"]))
    assert "overlaps the model's training" in backtest(frame, model=checkpoint).warnings[0]
    with pytest.raises(UserError, match="exposure from 0 to 1"):
        backtest(frame, lambda bars: 2)


def test_the_command_trains_on_the_first_part_and_writes_its_files(tmp_path):
    data = write_market(tmp_path / "data", scenario(hours=48, history_days=5).market)
    done = remem(
        "backtest",
        "--data",
        data,
        "--decisions",
        tmp_path / "d.csv",
        "--report",
        tmp_path / "r.html",
        "--json",
    )
    summary, lines = json.loads(done.stdout), (tmp_path / "d.csv").read_text().splitlines()
    assert summary["model"]["to"] == summary["from"]
    (warning,) = summary["warnings"]
    assert "slow side needs 365 daily bars" in warning
    assert len(lines) - 1 == summary["bars"]
    assert lines[0].startswith("time,symbol,action")
    assert "<script src" not in (tmp_path / "r.html").read_text()[:5000]


def test_an_llm_backtest_asks_first_and_then_repeats_exactly_for_free(
    tmp_path, checkpoint, model, monkeypatch
):
    (tmp_path / "news.csv").write_text(f"time,title\n{iso(MARKET.live_from)},Bitcoin miners sell\n")
    flags = [
        "--model",
        checkpoint,
        "--from",
        iso(MARKET.live_from),
        "--news",
        tmp_path / "news.csv",
        "--llm",
        "--json",
    ]
    command = [
        "backtest",
        "--data",
        write_market(tmp_path / "data", MARKET.market),
        "--replies",
        tmp_path / "r",
        *flags,
    ]
    with monkeypatch.context() as patch:
        for name, value in as_environment(
            {"llm.api_key": "k", "llm.base_url": model.url, "llm.daily_calls": 500}
        ).items():
            patch.setenv(name, value)
        refused = remem(*command, input="")
        assert "calls and $" in refused.stderr
        assert model.chats == []
        first = json.loads(remem(*command, "--yes").stdout)
    second = json.loads(remem(*command).stdout)
    assert first.pop("llm")["calls"] == second.pop("llm")["replayed"] == len(model.chats)
    assert first == second
    assert "Bitcoin miners sell" in str(model.chats)
    assert "may give them away" in first["warnings"][1]


def test_a_stock_on_daily_bars_seeded_with_a_funds_trades(market_data):
    stocks = market_data / "stocks"
    flags = ["--trades", stocks / "ark_trades_derived.csv.gz", "--from", "2020-10-19", "--json"]
    summary = json.loads(remem("backtest", "--data", stocks / "TSLA_daily_cfd.tsv", *flags).stdout)
    assert summary["interval"] == "1d"
    assert summary["fills"] > 0
    assert summary["notes"] > 50
    assert any("2022-08" in warning and "split" in warning for warning in summary["warnings"])
