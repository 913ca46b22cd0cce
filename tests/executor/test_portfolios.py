"""Named portfolios in a running bot: each has its own books, and none can hold another up."""

from dataclasses import replace

import pytest

from remem.contracts.executor import TradeFilter
from remem.errors import UserError
from remem.settings.passwords import HIDDEN
from remem.times import MINUTE
from tests.support.bots import home_with, running, settings_for, until
from tests.support.homes import verify_home
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=1, history_days=3)
SERVICES = ("feed", "memory", "reasoning", "executor")
TURNS_BAD_AT = MARKET.live_from + 5 * MINUTE


def strategy_file(folder, name, answer):
    """It holds a fifth in BTC for its first bars, and then runs the line `answer`."""
    (path := folder / f"{name}.py").write_text(
        "import os, time\n"
        "from remem.strategies import Strategy, Targets\n"
        "class Mine(Strategy):\n"
        "    def targets(self, market, portfolio):\n"
        "        print('thinking')\n"
        f"        if market.time < {TURNS_BAD_AT}:\n"
        "            return Targets({'BTCUSDT': 0.2}, 'A <b>hunch</b>', {'score': 1.5})\n"
        f"        {answer}\n"
    )
    return {f"portfolios.{name}.strategy": str(path)}


def fallen(market, minute, factor):
    def lower(candles):
        scale = 1 - (1 - factor) * (candles.open_time >= market.live_from + minute * MINUTE)
        prices = {
            name: (getattr(candles, name) * scale).round(2) for name in ("open", "high", "low", "close")
        }
        return replace(candles, **prices)

    return market._replace(market=[*map(lower, market.market)])


async def replay(home, values, minutes, look, market=MARKET):
    """Gives what `look` finds in the executor once that many bars are traded."""
    cut = market._replace(market=[c.between(end=market.live_from + minutes * MINUTE) for c in market.market])
    with served(simulator_of(cut)) as url:
        async with running(settings_for(url, market.symbols, values), home, SERVICES) as services:
            await until(lambda: services["feed"].phase == "finished", "the replay's end")
            return await look(services["executor"])


async def by_name(executor):
    return {each.name: each for each in await executor.portfolios()}


@pytest.fixture
def home(tmp_path, checkpoint):
    return home_with(tmp_path / "home", checkpoint)


async def test_a_failing_strategy_holds_its_position_and_is_named_while_the_others_trade(home, tmp_path):
    faults = {
        "raises": ("raise KeyError('close')", "failed (raises.py, line 8): KeyError: 'close'"),
        "hangs": ("time.sleep(600)", "no answer within 3 s"),
        "nan": ("return {'BTCUSDT': float('nan')}", "answered NaN for BTCUSDT"),
        "dies": ("os._exit(1)", "Its process ended"),
    }
    values = {"executor.strategy_timeout_s": 3}
    for name, (line, _) in faults.items():
        values |= strategy_file(tmp_path, name, line)

    async def look(executor):
        portfolios, said = await by_name(executor), executor.degraded()
        for name, (_, told) in faults.items():
            assert told in portfolios[name].problem
            assert any(f"Portfolio {name} " in sentence and told in sentence for sentence in said)
            assert [round(each.weight, 2) for each in portfolios[name].positions] == [0.2]
            latest = (await executor.decisions(TradeFilter(portfolio=name), 1, None)).items[0]
            assert (latest.reason, latest.time) == ("strategy_failed", TURNS_BAD_AT)
        assert (portfolios["main"].decisions, portfolios["main"].problem) == (2 * 12, "")
        assert (await executor.health()).errors > len(faults)  # two of them fail anew on every bar

        (bought,) = (await executor.decisions(TradeFilter(portfolio="nan", trades_only=True), 5, None)).items
        decision = await executor.decision(bought.id)
        assert (decision.note, decision.numbers, decision.target_weight) == (
            "A <b>hunch</b>",
            {"score": 1.5},
            0.2,
        )

    await replay(home, values, 12, look)
    assert verify_home(home)[0] == []


async def test_live_the_others_decide_every_bar_while_a_strategy_is_still_thinking(home, tmp_path):
    gate = tmp_path / "gate"
    wait = f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)\n        return {{'ETHUSDT': 0.3}}"
    values = strategy_file(tmp_path, "slow", wait) | {
        "risk.stale_after_s": 10_000,
        "executor.strategy_timeout_s": 600,
    }
    market = scenario(hours=6, history_days=3)

    async def last_decided():
        return (await executor.portfolio()).time

    async def holds_eth():
        return "ETHUSDT" in [each.symbol for each in (await executor.portfolio("slow")).positions]

    with served(simulator_of(market, 180)) as url:
        async with running(settings_for(url, market.symbols, values, lockstep=False), home, SERVICES) as bot:
            executor = bot["executor"]
            began = max(await until(last_decided), TURNS_BAD_AT)

            async def all_went_on():
                return all(each.time > began + 5 * MINUTE for each in await executor.portfolios())

            await until(all_went_on, "five more bars in every portfolio")
            assert not await holds_eth()
            gate.touch()
            await until(holds_eth, "the late answer to apply")


async def test_portfolios_are_added_and_removed_between_runs_and_main_runs_any_strategy(home):
    extra = {"portfolios.small.strategy": "constant", "portfolios.small.broker.cash": 500}
    values = {"portfolios.main.strategy": "constant", "portfolios.main.params.exposure": 0.8}
    first = await replay(home, values | extra, 5, by_name)
    assert sum(each.weight for each in first["main"].positions) == pytest.approx(0.8, abs=0.005)
    assert float(first["small"].cash) == pytest.approx(500 * 0.65, abs=1)

    async def without_it(executor):
        assert len((await executor.fills(TradeFilter(portfolio="small"), 9, None)).items) == 2
        with pytest.raises(UserError, match=r"No portfolio called 'small' is running\. Choose among main"):
            await executor.control("pause", "small")
        return await by_name(executor)

    second = await replay(home, values | {"portfolios.late.strategy": "hold"}, 10, without_it)
    assert (second["late"].fills, second["main"].fills) == (2, 2)
    third = await replay(home, values | extra, 15, by_name)
    assert (third["small"].cash, third["small"].time) == (first["small"].cash, third["main"].time)
    assert verify_home(home)[0] == []


async def test_clearing_the_halt_of_main_frees_the_default_portfolios_and_names_the_users_own(home):
    values = {"portfolios.mine.strategy": "constant"}
    values |= dict.fromkeys(("risk.max_drawdown", "portfolios.mine.risk.max_drawdown"), 0.02)

    async def clear(executor):
        before = {name for name, each in (await by_name(executor)).items() if each.state == "halted"}
        assert before - {"debate"} == {"main", "no_memory", "no_strategy", "mine"}
        message = (await executor.control("clear-halt")).message
        assert message.endswith("Still halted, until you name them with --portfolio: mine.")
        await executor.control("pause", "constant")

    market = fallen(MARKET, 5, 0.88)
    await replay(home, values, 10, clear, market)
    after = await replay(home, values | {"risk.daily_loss": 0}, 30, by_name, market)
    assert [name for name, each in after.items() if each.state == "halted"] == ["mine"]
    assert [name for name, each in after.items() if each.paused] == ["constant"]


async def test_stops_sell_with_no_checkpoint_at_all(home):
    market = fallen(MARKET, 8, 0.5)
    await replay(home, {"risk.max_drawdown": 0}, 5, by_name, market)
    home.checkpoint.write_bytes(home.checkpoint.read_bytes()[:100])

    async def look(executor):
        sales = (await executor.decisions(TradeFilter(action="SELL"), 9, None)).items
        assert [each.reason for each in sales] == ["stop_loss"] * 2
        assert any("no trained model" in sentence for sentence in executor.degraded())

        message = (await executor.control("flatten", "hold")).message
        assert "cannot be sold while no bars come" in message
        closed = await executor.control("close", "hold", "BTCUSDT")
        assert [each.symbol for each in closed.positions] == ["ETHUSDT"]

    await replay(home, {"risk.max_drawdown": 0}, 12, look, market)
    (fault,) = verify_home(home)[0]
    assert "current.safetensors is damaged" in fault


async def interrupted(home, values, market, commands, asked, answer):
    """Sends commands while the strategy is answering. Gives its sales and its fills, newest first."""
    cut = market._replace(market=[c.between(end=market.live_from + 20 * MINUTE) for c in market.market])
    with served(simulator_of(cut)) as url:
        async with running(settings_for(url, market.symbols, values), home, SERVICES) as services:
            executor = services["executor"]
            await until(asked.exists, "the question")
            for command in commands:
                await executor.control(command, "mine")
            answer.touch()
            await until(lambda: services["feed"].phase == "finished", "the replay's end")
            sales = await executor.decisions(TradeFilter(portfolio="mine", action="SELL"), 10, None)
            return sales.items, (await executor.fills(TradeFilter(portfolio="mine"), 10, None)).items


def strategy_that_waits(folder):
    """Its settings, the file that it makes once it is asked, and the one that it then waits for."""
    asked, answer = folder / "asked", folder / "answer"
    waits = f"while not os.path.exists({str(answer)!r}): open({str(asked)!r}, 'w').close(); time.sleep(0.02)"
    return strategy_file(folder, "mine", waits), asked, answer


@pytest.mark.parametrize("commands", [["pause"], ["clear-halt"]], ids=" ".join)
async def test_no_command_during_an_answer_erases_a_stop_that_was_hit_while_it_was_down(
    home, tmp_path, commands
):
    values, asked, answer = strategy_that_waits(tmp_path)
    values["portfolios.mine.risk.stop_loss"] = 0.05
    dipped = fallen(fallen(MARKET, 8, 0.9), 12, 1 / 0.9)
    await replay(home, values, 4, by_name, dipped)
    await replay(home, values | {"portfolios.mine.enabled": False}, 16, by_name, dipped)
    sales, _ = await interrupted(home, values, dipped, commands, asked, answer)
    assert [(each.reason, each.time) for each in sales] == [("stop_loss", MARKET.live_from + 9 * MINUTE - 1)]


@pytest.mark.parametrize(("command", "sides"), [("pause", ["BUY"]), ("flatten", ["BUY", "SELL"])])
async def test_a_command_during_an_answer_cannot_cancel_the_purchase_that_this_bar_filled(
    home, tmp_path, command, sides
):
    values, asked, answer = strategy_that_waits(tmp_path)
    await replay(home, values | {"portfolios.mine.enabled": False}, 3, by_name)
    await replay(home, values, 4, by_name)
    _, fills = await interrupted(home, values, MARKET, [command], asked, answer)
    assert [each.side for each in reversed(fills)] == sides
    assert fills[-1].time == fills[-1].decided_at == TURNS_BAD_AT - MINUTE
    assert verify_home(home)[0] == []


async def test_a_strategy_finds_none_of_the_bots_secrets_in_its_environment_nor_its_own_in_the_store(
    home, tmp_path, monkeypatch
):
    hook, token = "http://127.0.0.1:9/hook/0f-the-bot", "t0ken-of-the-strategy"
    secrets = {"GEMINI_API_KEY": "a-key", "REMEM_LLMS__OTHER__API_KEY": "b-key", "COPY_OF_THE_HOOK": hook}
    for name, value in (secrets | {"MY_DATA_KEY": "mine"}).items():
        monkeypatch.setenv(name, value)
    seen = tmp_path / "seen"
    values = strategy_file(tmp_path, "mine", f"open({str(seen)!r}, 'w').write(str(dict(os.environ)))")
    source = tmp_path / "mine.py"
    source.write_text(source.read_text().replace("(Strategy):\n", "(Strategy):\n    token: str\n"))
    values |= {"notify.webhook_url": hook, "portfolios.mine.params.token": token}
    mine = (await replay(home, values, 7, by_name))["mine"]
    assert "'MY_DATA_KEY': 'mine'" in seen.read_text()
    assert [name for name in secrets if name in seen.read_text()] == []
    assert mine.params == {"token": HIDDEN}
    assert not any(token.encode() in path.read_bytes() for path in home.root.glob("*.sqlite3*"))
