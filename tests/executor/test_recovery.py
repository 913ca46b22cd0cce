"""Whatever stops the executor, its books come back as they were."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from remem.contracts.executor import TradeFilter
from remem.errors import UserError
from remem.runtime.outbox import Outbox
from remem.times import HOUR
from tests.support.bots import BUSY, home_with, running, settings_for, until
from tests.support.homes import verify_home
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=2, history_days=3, symbols=("BTCUSDT", "ETHUSDT", "BNBUSDT"))
TWO = MARKET.symbols[:2]


async def replay(home, market=MARKET, symbols=TWO, values=None, hours=2, meanwhile=None):
    """Gives the portfolio and the fills."""
    cut = market._replace(market=[c.between(end=market.live_from + hours * HOUR) for c in market.market])
    with served(simulator_of(cut)) as url:
        async with running(settings_for(url, symbols, BUSY | (values or {})), home) as services:
            if meanwhile:
                await meanwhile(services["executor"])
            await until(lambda: services["feed"].phase == "finished", "the replay's end")
            executor = services["executor"]
            return await executor.portfolio(), (await executor.fills(TradeFilter(), 500, None)).items


@pytest.fixture
def home(tmp_path, checkpoint):
    return home_with(tmp_path / "home", checkpoint)


@pytest.fixture
async def undisturbed(tmp_path, checkpoint):
    return await replay(home_with(tmp_path / "undisturbed", checkpoint))


async def test_a_crash_between_commit_and_acknowledgement_books_each_fill_once(
    home, undisturbed, monkeypatch
):
    flush, crashes = Outbox.flush, set()

    async def crash_after_a_fill(outbox):
        newest = outbox.page(-1, 1)
        if newest and '"fills":[{' in newest[0][1] and len(crashes) < 3 and newest[0][0] not in crashes:
            crashes.add(newest[0][0])
            raise RuntimeError("the process dies here")
        await flush(outbox)

    monkeypatch.setattr(Outbox, "flush", crash_after_a_fill)
    assert await replay(home) == undisturbed
    assert len(crashes) == 3
    assert verify_home(home)[0] == []


async def test_a_full_disk_halts_trading_until_there_is_room(home, undisturbed):
    async def fill_the_disk(executor):
        executor._store.execute("PRAGMA max_page_count = 1")

        async def says_so():
            return "disk is full" in str((await executor.health()).degraded)

        await until(says_so)
        assert (await executor.health()).phase == "stopped"
        assert verify_home(home)[0] == []
        executor._store.execute("PRAGMA max_page_count = 1000000")

        async def is_ready():
            return (await executor.health()).phase == "trading"

        await until(is_ready)

    assert await replay(home, meanwhile=fill_the_disk) == undisturbed


async def test_a_restart_keeps_cash_positions_stops_halt_and_peak(home, tmp_path, checkpoint):
    def crashed(candles):
        factor = 1 - 0.1 * (candles.open_time >= MARKET.live_from + HOUR // 2)
        return replace(
            candles,
            **{name: (getattr(candles, name) * factor).round(2) for name in ("open", "high", "low", "close")},
        )

    market, values = MARKET._replace(market=[*map(crashed, MARKET.market)]), {"risk.daily_loss": 0.01}
    before, _ = await replay(home, market, values=values, hours=1)
    assert before.state == "reducing"
    assert before.drawdown > 0.01
    assert [each.symbol for each in before.positions if each.stop] == list(TWO)
    assert (await replay(home, market, values=values, hours=1))[0] == before
    straight = await replay(home_with(tmp_path / "straight", checkpoint), market, values=values)
    assert await replay(home, market, values=values) == straight


async def test_a_symbol_can_be_swapped_for_another_with_its_position_open(home):
    before, _ = await replay(home, hours=1)
    after, fills = await replay(home, symbols=["BTCUSDT", "BNBUSDT"])
    assert {each.symbol for each in before.positions} == {"BTCUSDT", "ETHUSDT"}
    assert {each.symbol for each in after.positions if not each.dust} == {"BTCUSDT", "BNBUSDT"}
    assert next(fill for fill in fills if fill.symbol == "ETHUSDT").side == "SELL"
    assert verify_home(home)[0] == []


async def test_old_holds_are_compacted_and_still_counted(home):
    portfolio, fills = await replay(home, values={"executor.keep_holds_days": 0.01})
    with closing(sqlite3.connect(home.store("executor"))) as ledger:
        kept, trades = ledger.execute(
            "SELECT count(*), total(action != 'HOLD') FROM decisions WHERE portfolio = 'main'"
        ).fetchone()
    assert kept < 150 < portfolio.decisions == 240
    assert trades >= len(fills)
    assert verify_home(home)[0] == []


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM fills WHERE id = 1",
        "DELETE FROM decisions WHERE id = 50",
        "UPDATE entries SET amount = '1' WHERE id = 7",
    ],
)
async def test_verify_finds_a_bent_ledger(home, tampering):
    await replay(home, hours=1)
    with closing(sqlite3.connect(home.store("executor"), isolation_level=None)) as ledger:
        ledger.execute(tampering)
    assert verify_home(home)[0]
    if "entries" in tampering:
        with pytest.raises(UserError, match="books do not balance"):
            await replay(home)
