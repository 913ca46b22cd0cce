"""The running bot on years of daily history: across midnights, a refit and a restart."""

import pytest

from remem.contracts.executor import TradeFilter
from remem.times import DAY, HOUR, parse_time
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.replay import HistoricalReplay
from remem_simulator import Scenario
from remem_simulator.synthetic import synthetic_market
from remem_simulator.synthetic_history import synthetic_history
from tests.support.bots import BUSY, home_with, make_settings, running, settings_for, until
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

pytestmark = pytest.mark.slow

REFIT = parse_time("2024-03-18")
LIVE_FROM, RESTART, END = REFIT - DAY // 2, REFIT + DAY // 2, REFIT + 2 * DAY
_BARS = synthetic_market(3, 19, ("BTCUSDT", "ETHUSDT", "BNBUSDT"), interval=HOUR, start=END - 19 * DAY)
MARKET = Scenario(_BARS[:2], LIVE_FROM, "synthetic", synthetic_history(3, _BARS, years=2))
VALUES = BUSY | {"market.interval": "1h", "training.retrain_days": 0, "market.reference": ["BNBUSDT"]}
SERVICES = ("feed", "memory", "reasoning", "executor")


async def replay(home, settings_of, market, end, names, look):
    cut = market._replace(market=[candles.between(end=end) for candles in market.market])
    with served(simulator_of(cut)) as url:
        async with running(settings_of(url), home, names) as bot:
            await until(lambda: bot["feed"].phase == "finished", "the replay's end", 240)
            return await look(bot)


async def decisions_of(executor, portfolio="main"):
    page = await executor.decisions(TradeFilter(portfolio=portfolio), 500, None)
    return [await executor.decision(each.id) for each in reversed(page.items)]


async def test_every_portfolio_equals_its_backtest_and_each_target_is_the_sum_of_its_parts(tmp_path):
    settings = make_settings(VALUES)
    data = Backtest(settings, start=LIVE_FROM, history=MARKET.history).prepare(MARKET.market)
    earlier = [candles.between(end=LIVE_FROM) for candles in MARKET.market]
    train(earlier, HistoricalReplay(settings, history=MARKET.history)).save(tmp_path / "first")
    home = home_with(tmp_path / "home", tmp_path / "first")

    def settings_of(url):
        return settings_for(url, MARKET.symbols, VALUES)

    async def before_the_trainer_has_run(bot):
        return await decisions_of(bot["executor"])

    async def compare(bot):
        executor, columns = bot["executor"], ("symbol", "side", "quantity", "price")
        for name in ("main", "no_memory", "no_strategy", "slow_trend"):
            fills = (await executor.fills(TradeFilter(portfolio=name), 500, None)).items[::-1]
            expected = Backtest.of_portfolio(settings, name).run_on(data).exact_fills.select(columns).rows()
            assert [tuple(fill.model_dump(mode="json")[key] for key in columns) for fill in fills] == expected
            assert len(fills) > 2
        decisions = await decisions_of(executor)
        cited = await bot["memory"].lookup(decisions[-1].slow.memory_ids)
        return decisions, cited, await decisions_of(executor, "slow_trend")

    assert len(await replay(home, settings_of, MARKET, RESTART, SERVICES, before_the_trainer_has_run)) == 48
    decisions, cited, by_the_rule = await replay(home, settings_of, MARKET, END, (*SERVICES, "lab"), compare)

    expected = Backtest(settings).run_on(data).decisions
    assert [each.gate.prior for each in decisions] == expected["prior"].to_list()
    assert [fit.card.cut for fit in data.policy().slow.fits] == [REFIT - 180 * DAY, REFIT]
    assert {each.slow.day for each in decisions} == {REFIT + days * DAY for days in (-1, 0, 1, 2)}
    for each in decisions:
        assert list(each.parts)[:5] == ["rule", "network", "memory", "verdict", "risk_forecast"]
        assert sum(each.parts.values()) == pytest.approx(each.target, abs=2e-4)
    assert all(any(each.parts[name] for each in decisions) for name in ("network", "memory", "verdict"))
    assert by_the_rule[0].parts == {"rule": decisions[0].parts["rule"]}
    assert "The slow trend stands at" in decisions[0].why
    assert len(cited) == 8
    assert min(each.time for each in cited) < REFIT - 180 * DAY


async def test_without_a_year_of_days_the_hybrid_holds_its_constant_base_and_says_so(tmp_path, checkpoint):
    market = scenario(hours=0.05, history_days=3)

    async def look(bot):
        return (await decisions_of(bot["executor"]))[0], bot["executor"].notes()

    home, end = home_with(tmp_path, checkpoint), market.live_from + HOUR
    first, notes = await replay(
        home, lambda url: settings_for(url, market.symbols), market, end, SERVICES, look
    )
    assert (first.action, first.slow, list(first.parts)) == ("BUY", None, ["prior"])
    assert "No symbol has 365 daily bars yet" in first.why
    assert "No symbol has 365 daily bars yet" in notes[0]
