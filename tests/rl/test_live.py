"""An agent as a portfolio of the running bot."""

from dataclasses import replace

import pytest

from remem.contracts.executor import TradeFilter
from remem.errors import UserError
from remem.settings.loading import load_settings
from remem.times import HOUR, MINUTE
from remem_executor.plans import plan_portfolios
from remem_lab.backtest.backtesting import Backtest
from remem_simulator import Scenario, Simulator
from tests.support.agents import random_agent, saved
from tests.support.bots import make_settings
from tests.support.feeds import portfolios, replayed
from tests.support.markets import scenario

pytestmark = pytest.mark.slow

COLUMNS = ("symbol", "side", "quantity", "price", "fee")


async def test_in_lockstep_and_across_a_restart_its_fills_equal_its_backtests(tmp_path):
    market, agent = scenario(hours=2, history_days=3), random_agent()
    model = {"portfolios.paper.params": {"model": str(saved(agent, tmp_path / "agent.safetensors"))}}
    values = portfolios(main="hold", paper="rl") | model
    for end in (market.live_from + 45 * MINUTE, market.live_from + 2 * HOUR):
        cut = [candles.between(end=end) for candles in market.market]
        simulator = Simulator(Scenario(cut, market.live_from))
        async with replayed(simulator, tmp_path / "home", market.symbols, values) as bot:
            fills = (await bot.executor.fills(TradeFilter(portfolio="paper"), 1000, None)).items[::-1]
            decision = await bot.executor.decision(fills[-1].decision_id)

    backtest = replace(Backtest.of_portfolio(bot.settings, "paper"), start=market.live_from)
    written = [tuple(fill.model_dump(mode="json")[column] for column in COLUMNS) for fill in fills]
    assert written == backtest.run(market.market).exact_fills.select(COLUMNS).rows()
    assert len(written) > 20
    assert sum(decision.numbers.values()) == pytest.approx(1, abs=1e-3)
    assert (decision.checkpoint, decision.missing) == (agent.name, [])
    assert f"The agent drew {decision.action.title()}." in decision.why
    assert decision.memory_ids
    assert decision.debate_id


def test_without_a_checkpoint_the_bot_does_not_start():
    with pytest.raises(
        UserError, match=r"portfolios.paper: rl needs a checkpoint.*remem train --strategy rl"
    ):
        plan_portfolios(make_settings({"portfolios.paper.strategy": "rl"}))


def test_the_checkpoint_is_found_beside_the_settings_file(tmp_path):
    agent = random_agent()
    agent.save(tmp_path / "agent.safetensors")
    (file := tmp_path / "remem.toml").write_text(
        '[portfolios.paper]\nparams = { model = "agent.safetensors" }\nstrategy = "rl"\n'
    )
    assert plan_portfolios(load_settings(file))["paper"].supplies.agent.name == agent.name
