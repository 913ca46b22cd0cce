"""Short versions of `benchmarks/fault_run.py`."""

from tests.support.bots import BUSY, Stack, home_with, make_settings
from tests.support.fault_run import Witness, compare_with_backtest, free_run_settings
from tests.support.markets import scenario
from tests.support.processes import eventually, remem
from tests.support.receivers import Chats
from tests.support.saboteur import FreeRunSaboteur, Saboteur
from tests.support.servers import served

MARKET = ["--days", "8", "--symbols", "2", "--live-from", "2024-01-05"]
SYMBOLS = {"market.symbols": "BTCUSDT,ETHUSDT", "training.retrain_days": 0}


def test_kills_duplicates_and_outages_change_no_decision_and_no_fill(
    tmp_path, redis_server, qdrant, checkpoint
):
    home_with(tmp_path / "home", checkpoint)
    with Stack(tmp_path, redis_server.url, qdrant.url, [*MARKET, "--speed", "1800"], BUSY | SYMBOLS) as stack:
        saboteur = Saboteur(stack, redis_server, qdrant, seed=1)
        for faults in saboteur.plan(12):
            saboteur.strike(*faults)
        stack.api.wait_for_decisions(2 * 420)
        stack.children["simulator"].stop()
        stack.api.wait(lambda status: all(each["up"] for each in status["services"]), "every service")
        _, fills = compare_with_backtest(
            stack.api, stack.home, make_settings(BUSY), scenario(hours=96, years=4)
        )
    assert fills > 10
    assert remem("verify", "--home", stack.home.root).returncode == 0


def latest_news_of(symbol, chats):
    """An earlier fault may have left the symbol undecided, and that is told only once."""
    lines = [line for text in chats.texts() for line in text.splitlines()]
    return next((line for line in reversed(lines) if symbol in line and "timely" in line), "")


def test_running_free_every_undecided_symbol_is_named_and_told_of_and_the_books_balance(
    tmp_path, redis_server, qdrant, checkpoint
):
    home_with(tmp_path / "home", checkpoint)
    simulate = [*MARKET, "--speed", "120", "--no-lockstep"]
    with (
        served((chats := Chats()).app) as url,
        Stack(
            tmp_path, redis_server.url, qdrant.url, simulate, free_run_settings(tmp_path, url) | SYMBOLS
        ) as stack,
    ):
        with Witness(stack) as witness:
            saboteur = FreeRunSaboteur(stack, redis_server, qdrant, seed=1, witness=witness, bar_s=0.5)
            saboteur.strike("event_time_ahead", "command")
            saboteur.strike("quiet_symbol_and_no_rest", "lose_redis")
            saboteur.strike("kill", "hole", "empty_index")
            saboteur.strike("bar_time_ahead", "break_strategy", "cut_stream")
            saboteur.strike("flood_stream", "refuse_rest")
            saboteur.strike("command_during_answer")
            saboteur.strike("command_during_recall")
            saboteur.strike("fill_disk", "flat_candle")
            with saboteur.misbehaving(quiet_symbol="ETHUSDT"):
                eventually(lambda: "ETHUSDT" in witness.looks[-1].undecided)
                eventually(lambda: "No timely decision" in latest_news_of("ETHUSDT", chats))
        decisions = stack.api.all("decisions")
    assert any(look.is_green for look in witness.looks)
    assert witness.unnamed(decisions) == []
    assert witness.unnotified(chats) == []
    assert remem("verify", "--home", stack.home.root).returncode == 0
