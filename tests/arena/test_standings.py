"""Each standing has books of its own, and is valued on every bar that it held its coins through."""

from dataclasses import replace

import numpy as np
import pytest

from remem.home import Home
from remem.times import HOUR
from tests.support.arena import COINS, LIVE_FROM, arena
from tests.support.homes import verify_home


def with_a_dip(candles):
    """Down by a third from the 6th bar to the 10th."""
    hours = (candles.open_time - LIVE_FROM) // HOUR
    scale = np.where((hours >= 5) & (hours < 10), 2 / 3, 1)
    return replace(
        candles,
        **{name: (getattr(candles, name) * scale).round(4) for name in ("open", "high", "low", "close")},
    )


async def test_a_portfolio_that_was_disabled_has_the_drawdown_and_the_curve_of_one_that_was_not(tmp_path):
    market = [*map(with_a_dip, COINS)]
    twins = {"portfolios.main.strategy": "hold", "portfolios.twin.strategy": "hold"}
    for is_enabled, bars in ((True, 2), (False, 10), (True, 2)):
        async with arena(tmp_path, twins | {"portfolios.twin.enabled": is_enabled}, market) as bot:
            await bot.advance(bars)
            performance = await bot.executor.performance(100)
    main, twin = performance.standings
    assert main.max_drawdown > 0.3
    assert (twin.max_drawdown, twin.mean_exposure) == pytest.approx((main.max_drawdown, main.mean_exposure))
    assert performance.equity["twin"] == pytest.approx(performance.equity["main"])


async def test_another_strategy_or_parameter_starts_from_fresh_cash_and_another_limit_does_not(tmp_path):
    changes = [
        {"portfolios.main.strategy": "hold"},
        {"portfolios.main.params.every": "2h"},
        {"portfolios.main.params.every": "3h"},
        {"portfolios.main.params.every": "3h", "risk.stop_loss": 0.5},
    ]
    for values in changes:
        async with arena(tmp_path, values) as bot:
            await bot.advance(3)
            statuses = await bot.executor.portfolios(with_ended=True)
            standings = (await bot.executor.performance(2, with_ended=True)).standings
            first_fills = [(await bot.items("fills", portfolio=each.name))[0] for each in statuses]
    assert [(each.name, each.strategy, each.params) for each in statuses] == [
        ("main", "constant", {"every": "3h"}),
        ("main@1", "hold", {}),
        ("main@2", "constant", {"every": "2h"}),
    ]
    assert {each["side"] for each in first_fills} == {"BUY"}
    assert standings[1].ended_at < standings[2].started_at <= standings[2].ended_at < standings[0].started_at
    assert verify_home(Home(tmp_path))[0] == []
