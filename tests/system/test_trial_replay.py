"""A lockstep replay's forecast trial is a backtest's."""

from dataclasses import replace

from remem.contracts.executor import TradeFilter
from remem.policy import Policy
from remem.runtime.integrity import reading
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR
from remem_cli.home.audit import audit_home
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.llm.with_model import run_with_model
from remem_simulator import Scenario
from tests.support.bots import home_with, make_settings, running, settings_for, until
from tests.support.markets import START, simulator_of
from tests.support.ranked_markets import coins
from tests.support.servers import served

LIVE_FROM = START + 32 * DAY
RESTART, END = LIVE_FROM + 3 * DAY + 2 * HOUR, LIVE_FROM + 7 * DAY
FORECASTER = """
from remem.strategies import Strategy

class Mine(Strategy):
    def forecast(self, market):
        closes = {symbol: market.bars(symbol).close for symbol in market.panel[1:]}
        if market.time % 86_400_000:
            return {symbol: each[-7] / each[-1] for symbol, each in closes.items()}
"""
FIGURES = {"rounds", "missed", "score", "lead_over_reversal", "break_even_fee_bps"}
FILL = ("symbol", "side", "quantity", "price")


async def test_every_entrant_scores_as_in_a_backtest_across_a_restart_and_a_refit(
    tmp_path, model, monkeypatch
):
    monkeypatch.setattr("remem.trial.network._FIRST_WAIT", 5 * DAY)
    market = coins(8, (END - START) // HOUR, effect=lambda last: -0.9 * last)
    (tmp_path / "mine.py").write_text(FORECASTER)
    values = {f"portfolios.{name}.enabled": name in ("main", "no_memory") for name in DEFAULT_PORTFOLIOS} | {
        "portfolios.mine.strategy": str(tmp_path / "mine.py"),
        "market.interval": "1h",
        "market.symbols": [candles.symbol for candles in market[:2]],
        "market.watch": [candles.symbol for candles in market[2:]],
        "training.retrain_days": 0,
        "gate.hurdle": 0.2,
        "debate.every_bars": 120,
        "llm.provider": "openai",
        "llm.base_url": f"{model.url}/v1",
        "llm.model": "stand-in",
        "llm.daily_calls": 100_000,
    }
    settings = make_settings(values)
    earlier = [candles.between(end=LIVE_FROM) for candles in market[:2]]
    train(earlier, HistoricalReplay(settings)).save(tmp_path / "first")
    home = home_with(tmp_path / "home", tmp_path / "first")

    async def replay(end):
        scenario = Scenario([candles.between(end=end) for candles in market], LIVE_FROM, "synthetic")
        with served(simulator_of(scenario)) as url:
            async with running(settings_for(url, [], values), home) as bot:
                await until(lambda: bot["feed"].phase == "finished", "the replay's end", 240)
                reasoning, executor = bot["reasoning"], bot["executor"]
                assert (await reasoning.health()).errors == 0
                skills = {each.name: each for each in (await reasoning.skill()).items}
                scores = {
                    name: [
                        each.score for each in (await reasoning.forecasts(name, None, END, 500, None)).items
                    ]
                    for name in skills
                }
                fills = (await executor.fills(TradeFilter(), 5_000, None)).items[::-1]
                decisions = [await executor.decision(each.decision_id) for each in fills]
                made = [tuple(map(each.model_dump(mode="json").get, FILL)) for each in fills]
                return skills, scores, made, [each.parts.get("panel") for each in decisions]

    await replay(RESTART)
    skills, scores, fills, leans = await replay(END)
    assert audit_home(home)[0] == []

    policy, results = Policy.load(home.checkpoint, settings.timescale, settings.prior), {}
    for name in ("main", "no_memory"):
        plan = replace(Backtest.of_portfolio(settings, name), start=LIVE_FROM, policy=policy)
        results[name] = run_with_model(plan, market, tmp_path / "replies.sqlite3", lambda estimate: None)
    results["mine"] = replace(Backtest.of_portfolio(settings, "mine"), start=LIVE_FROM).run(market)
    tested = {name: (results["main"].trial, name) for name in results["main"].trial.entrants}
    tested["network without memory"] = results["no_memory"].trial, "network"
    tested["mine"] = results["mine"].trial, "strategy"

    assert skills.keys() == tested.keys() >= {"recall", "network", "vote", "stand-in"}
    for name, (trial, own) in tested.items():
        expected = next(each for each in trial.skills if each.name == own)
        assert skills[name].model_dump(include=FIGURES) == expected.model_dump(include=FIGURES), name
        assert scores[name][::-1] == trial.cards[own].scores.tolist(), name
    assert (skills["network"].rounds, skills["mine"].missed) == (41, 6)
    with reading(home.store("reasoning")) as store:
        assert store.execute(
            "SELECT count(*) FROM fits WHERE json_extract(card, '$.source') != ''"
        ).fetchone() == (2,)
    assert fills == results["main"].exact_fills.select(FILL).rows()
    assert any(leans), "a lean was traded"
