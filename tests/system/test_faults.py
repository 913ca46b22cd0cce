"""The short version of `benchmarks/fault_run.py`."""

from tests.support.bots import BUSY, Stack, home_with, make_settings
from tests.support.fault_run import Saboteur, compare_with_backtest
from tests.support.markets import scenario
from tests.support.processes import remem


def test_kills_duplicates_and_outages_change_no_decision_and_no_fill(
    tmp_path, redis_server, qdrant, checkpoint
):
    home_with(tmp_path / "home", checkpoint)
    simulate = ["--days", "8", "--symbols", "2", "--live-from", "2024-01-05", "--speed", "1800"]
    settings = BUSY | {"market.symbols": "BTCUSDT,ETHUSDT", "training.retrain_days": 0}
    with Stack(tmp_path, redis_server.url, qdrant.url, simulate, settings) as stack:
        saboteur = Saboteur(stack, redis_server, qdrant, seed=1)
        for fault in saboteur.plan(kills=8, others=6):
            saboteur.strike(fault)
        stack.api.wait_for_decisions(2 * 420)
        stack.children["simulator"].stop()
        stack.api.wait(lambda status: all(each["up"] for each in status["services"]), "every service")
        _, fills = compare_with_backtest(stack.api, stack.home, make_settings(BUSY), scenario(hours=96))
    assert fills > 10
    assert remem("verify", "--home", stack.home.root).returncode == 0
