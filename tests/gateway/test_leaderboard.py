"""Standings beside their yardsticks, from services whose answers are known."""

from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from remem.contracts.executor import Performance
from remem.contracts.reasoning import Usage
from remem.errors import Unavailable
from remem.portfolio.risk import watch_losses
from remem.portfolio.state import PortfolioState
from remem.settings.trading import RiskSettings
from remem.times import DAY, HOUR
from remem_executor.views import standing_of
from remem_gateway.standings.leaderboard import Leaderboard
from remem_gateway.standings.sheet import sheet_of
from tests.support.bots import make_settings
from tests.support.markets import START
from tests.support.orders import FREE, FUTURES
from tests.support.portfolios import BTC

END = START + 100 * DAY
STARTS = {"main": START, "hold": START + 60 * DAY}


def answering(value):
    async def call(*_):
        return value

    return call


async def closes(symbol, times):
    """The coin loses 1% every day."""
    return [(time, 50_000 * 0.99 ** ((time - START) / DAY)) for time in times]


async def equity_at(times, with_ended=True):
    """Each is half invested, and so loses 0.5% every day."""
    return {
        name: [10_000 * 0.995 ** max((time - start) / DAY, 0) for time in times]
        for name, start in STARTS.items()
    }


@pytest.fixture
async def peers():
    standings = []
    for name, (equity,) in (await equity_at([END])).items():
        state = PortfolioState.opened("USDT", Decimal(10_000))
        state.cash, state.started_at, state.exposure_sum, state.steps = Decimal(equity), STARTS[name], 0.5, 1
        state.strategy = "hybrid" if name == "main" else name
        standings.append(standing_of(name, state, is_running=True))

    async def portfolio(name):
        return SimpleNamespace(params={})

    shared_debate = SimpleNamespace(portfolio="", total=Usage(cost_usd=300))
    return SimpleNamespace(
        executor=SimpleNamespace(
            performance=answering(Performance(standings=standings, times=[START, END], equity={})),
            portfolio=portfolio,
            since_start=answering({}),
            listings=answering([(START, ["BTCUSDT"])]),
            equity_at=equity_at,
        ),
        feed=SimpleNamespace(
            market=answering(SimpleNamespace(interval=HOUR, instruments={"BTCUSDT": BTC})), closes=closes
        ),
        reasoning=SimpleNamespace(
            spending=answering(SimpleNamespace(models=[SimpleNamespace(speakers=[shared_debate])])),
            bill=answering(180.0),
        ),
    )


async def test_holding_less_in_a_fall_is_no_lead_and_the_models_bill_counts_against_its_reader(peers):
    free = make_settings({"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0})
    main, late = (await Leaderboard(peers, lambda: free).compare(2)).standings
    assert main.constant_return == pytest.approx(0.995**100 - 1, abs=0.002)
    assert late.constant_return == pytest.approx(0.995**40 - 1, abs=0.002)
    assert (main.model_bill, late.model_bill) == (300, 0)
    assert main.lead.value == pytest.approx(-0.03, abs=0.002)
    assert late.lead.value == pytest.approx(0, abs=0.002)
    # No exposure was noted at the later start, as in a home of an earlier release.
    assert (main.shared.is_estimate, main.shared.model_bill, main.shared.rank) == (True, 120, 2)
    assert main.shared.lead == pytest.approx(-120 / (10_000 * 0.995**60), abs=0.002)


async def test_a_halt_in_force_ends_the_yardstick_and_the_lead_and_its_closing_sale_counts(peers):
    halted_at, state = START + 40 * DAY + 5 * HOUR, PortfolioState.opened("USDT", Decimal(10_000))
    at_the_halt = (await equity_at([halted_at]))["main"][0]
    state.started_at, state.time, state.exposure_sum, state.steps = START, halted_at, 0.5 * 965, 965
    state.equity = at_the_halt
    watch_losses(state, at_the_halt, RiskSettings(max_drawdown=0.18))
    state.update_standing(is_new_bar=False)
    state.cash = Decimal(at_the_halt + 500)  # a remainder too small to sell has risen since
    for time in range(halted_at + HOUR, END + 1, HOUR):
        state.mark(time)
        state.update_standing(is_new_bar=True)

    async def sold_at_a_cost_of_50(times, with_ended):
        before = await equity_at(times)
        main = [at_the_halt - 50 if t > halted_at else e for t, e in zip(times, before["main"], strict=True)]
        return before | {"main": main}

    standings, peers.executor.equity_at = [standing_of("main", state, is_running=True)], sold_at_a_cost_of_50
    peers.executor.performance = answering(Performance(standings=standings, times=[START, END], equity={}))
    peers.reasoning.spending = answering(SimpleNamespace(models=[]))
    free = make_settings({"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0})
    found = await Leaderboard(peers, lambda: free).compare(2)
    (main,) = found.standings
    assert (main.halted_at, main.mean_exposure) == (halted_at, 0.5)
    assert main.constant_return == pytest.approx(at_the_halt / 10_000 - 1, abs=0.002)
    assert main.lead.value == pytest.approx(-0.005, abs=0.002)
    assert len(set(found.yardsticks["main"][found.yardstick_times.index(halted_at) :])) == 1

    state.halted, state.halted_at = "", 0
    assert standing_of("main", state, is_running=True).mean_exposure == pytest.approx(0.5 * 965 / 2_400)


async def test_without_the_feed_the_standings_come_without_leads(peers):
    async def down():
        raise Unavailable("The feed service does not answer.")

    peers.feed.market = down
    main, _ = (await Leaderboard(peers, make_settings).compare(2)).standings
    assert main.net_return == pytest.approx(0.995**100 - 1)
    assert main.lead is None


def on_margin(peers, books):
    """Each of the `books` is a start, a mean net exposure, and the equity after so many days."""
    standings = []
    for name, (start, exposure, equity_after) in books.items():
        state = PortfolioState.opened("USDT", Decimal(10_000), is_margin=True)
        state.cash = Decimal(equity_after((END - start) / DAY))
        state.started_at, state.exposure_sum, state.gross_sum, state.steps = start, exposure, abs(exposure), 1
        state.mark(END - 10 * DAY)
        watch_losses(state, 10_000, RiskSettings(max_drawdown=0, daily_loss=0))
        standings.append(standing_of(name, state, is_running=True))

    async def equity_at(times, with_ended=True):
        return {
            name: [after(max(time - start, 0) / DAY) for time in times]
            for name, (start, _, after) in books.items()
        }

    async def funding(symbol, start, end):
        """0.1% a day."""
        return [(time, 0.001, 0) for time in range(START + DAY, END + 1, DAY) if start <= time < end]

    peers.executor.performance = answering(Performance(standings=standings, times=[START, END], equity={}))
    peers.executor.equity_at, peers.feed.funding = equity_at, funding
    return Leaderboard(peers, lambda: make_settings(FREE | FUTURES))


async def test_a_short_in_a_fall_is_no_lead_and_its_yardstick_is_paid_funding(peers):
    a_day = 1 + 0.5 * 0.01 + 0.5 * 0.99 * 0.001
    board = on_margin(peers, {"main": (START, -0.5, lambda days: 10_000 * a_day**days)})
    (main,) = (await board.compare(2)).standings
    assert main.net_return == pytest.approx(0.73, abs=0.01)  # without funding it would be 0.65
    assert main.constant_return == pytest.approx(main.net_return, abs=0.02)
    assert main.lead.verdict != "ahead"


@pytest.mark.parametrize("later_start", [START, START + 60 * DAY])
async def test_a_portfolio_that_was_wiped_out_is_last_though_its_yardstick_lost_as_much(peers, later_start):
    books = {
        "main": (START, 30, lambda days: 10_000 * 0.7**days * (days < 90)),
        "poor": (later_start, 0.1, lambda days: 10_000 - 50 * days),
    }
    found = await on_margin(peers, books).compare(2)
    main, poor = found.standings
    assert (main.net_return, main.shared.net_return, main.lead.conclusion) == (-1, -1, "wiped out")
    assert main.shared.lead > poor.shared.lead and (poor.shared.rank, main.shared.rank) == (1, 2)
    sheet = sheet_of(found, None, "synthetic")
    assert sheet.index("<b>poor</b>") < sheet.index("<b>main</b>") < sheet.index("wiped out at 2024-03-31")
    assert np.isfinite([main.lead.value, *found.yardsticks["main"]]).all()
