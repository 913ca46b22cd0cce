"""The short version of `benchmarks/side_by_side.py`."""

from remem.files import read_candles
from remem.times import DAY, HOUR, parse_time
from tests.support.side_by_side import run_side_by_side

LIVE_FROM = parse_time("2024-01-13 22:00")
BRISK = {
    "gate.hurdle": 0.05,
    "debate.every_bars": 60,
    "portfolios.rotation.params.days": 1,
}


def test_each_portfolio_of_a_demo_makes_the_fills_of_its_own_backtest(
    tmp_path, market_data, checkpoint, model
):
    files = [path for path in sorted((market_data / "spot_1m").iterdir()) if "2024-01-01" in path.name]
    files += (market_data / "spot_1m").glob("SOLUSDT-1m-2023-12-01*")
    market = [each.between(LIVE_FROM - 3 * DAY, LIVE_FROM + 4 * HOUR) for each in read_candles(files)]
    trades, prompts = run_side_by_side(tmp_path, market, LIVE_FROM, checkpoint, model, BRISK)

    assert len(market) == 4
    assert {name for name, own in trades.items() if own} >= {
        "main",
        "no_memory",
        "hold",
        "constant",
        "rotation",
    }
    assert "tilt" in {each["reason"] for each in trades["main"]}
    assert "SELL" in {each["action"] for each in trades["rotation"]}
    assert len(prompts) >= 4 * 3
