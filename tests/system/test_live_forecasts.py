"""A user's `forecast` while the market runs on by itself."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest

from remem.contracts.feed import BarBatch
from remem.home import Home
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR, MINUTE
from remem_executor.forecasts import Forecasting
from remem_simulator import Scenario, Simulator
from tests.support.bots import running, settings_for, until
from tests.support.markets import START
from tests.support.ranked_markets import coins
from tests.support.servers import served

pytestmark = pytest.mark.slow

LIVE_FROM = START + 4 * DAY + 2 * HOUR
ROUND = LIVE_FROM + 2 * HOUR
HESITANT = """
import pathlib, time
from remem.strategies import Strategy

class Mine(Strategy):
    def forecast(self, market):
        asked = pathlib.Path({folder!r}, "asked")
        if not asked.exists():
            asked.touch()
            time.sleep(600)
        return {{symbol: number for number, symbol in enumerate(market.panel)}}
"""


async def test_a_restart_finishes_the_round(tmp_path):
    (tmp_path / "mine.py").write_text(HESITANT.format(folder=str(tmp_path)))
    market, home = coins(8, 5 * 24), Home(tmp_path / "home")
    values = {f"portfolios.{name}.enabled": name == "main" for name in DEFAULT_PORTFOLIOS} | {
        "portfolios.main.strategy": str(tmp_path / "mine.py"),
        "market.interval": "1h",
        "market.watch": [candles.symbol for candles in market[1:]],
        "exchange.archive_url": "",
    }
    simulator = Simulator(Scenario(market, LIVE_FROM, "synthetic"), 1, lockstep=False)
    with served(simulator) as url:
        settings = settings_for(url, [market[0].symbol], values, lockstep=False)
        async with running(settings, home) as bot:

            async def has_started():
                return bot["executor"].phase == "trading" and (await bot["feed"].panel()).first_round

            assert await until(has_started, "the start") == ROUND
        simulator.jump(ROUND + 10_000 - simulator.now())
        async with running(settings, home):
            await until((tmp_path / "asked").exists, "the question")
        async with running(settings, home) as bot:

            async def own():
                made = await bot["reasoning"].forecasts(None, None, None, 50, None)
                return [each for each in made.items if each.entrant == "main"]

            (forecast,) = await until(own, "its forecast")
            assert (forecast.time, forecast.coins[0].symbol) == (ROUND, market[-1].symbol)


async def test_a_round_that_is_announced_after_the_next_bar_is_missed_and_status_says_so():
    process = SimpleNamespace(forecasts=True, is_busy=False, forecast_trouble="")
    portfolios, outbox = Mock(states={"mine": SimpleNamespace(forecast_at=0)}), Mock(flush=AsyncMock())
    data = SimpleNamespace(latest=SimpleNamespace(time=ROUND + MINUTE))
    plans, store = {"mine": SimpleNamespace(version="1")}, MagicMock(get=lambda key: None)
    forecasting = Forecasting(plans, {"mine": process}, portfolios, None, data, store, outbox, asyncio.Lock())
    await forecasting.take(BarBatch(time=ROUND, watermark=ROUND, sent_at=0, round=ROUND, lockstep=True))
    (missed,) = outbox.append.call_args.args[0].forecasts
    assert (missed.portfolio, missed.time, missed.values, missed.withdrawn) == ("mine", ROUND, {}, False)
    portfolios.note_forecast.assert_called_once_with("mine", ROUND, None)
    assert "before the next bar" in forecasting.troubles["mine"]
