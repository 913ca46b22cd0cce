"""A symbol without a timely decision is named and notified, whatever the services say of themselves."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from remem.contracts.common import Health, Progress
from remem.contracts.executor import DecisionSummary
from remem.contracts.feed import Instrument, MarketInfo
from remem.errors import Unavailable
from remem.times import DAY, MINUTE, SECOND, iso, wall_ms
from remem_gateway.health.history import ErrorTally
from remem_gateway.health.monitor import Monitor
from remem_gateway.health.outages import LASTING, Outages
from remem_gateway.health.watchdog import WatchState
from tests.support.bots import make_settings
from tests.support.markets import START

SYMBOLS = ["BTCUSDT", "ETHUSDT"]


class Peer:
    """Healthy unless told otherwise, and with nothing to count."""

    def __init__(self, name):
        self.says, self.up = Health(service=name), True

    def report(self, **changes):
        self.says = self.says.model_copy(update=changes)

    async def health(self):
        if not self.up:
            raise Unavailable
        return self.says

    async def portfolio(self, *_):
        raise Unavailable

    stats = debate_count = portfolio


class Feed(Peer):
    def __init__(self):
        super().__init__("feed")
        self.speed = 1
        self.watermark, self.source, self.stored, self.listing = START, "replay", [], {}

    async def market(self):
        await self.health()
        instruments = {
            symbol: Instrument(symbol=symbol, base=symbol[:3], quote="USDT", status=status)
            for symbol, status in self.listing.items()
        }
        return MarketInfo(
            source=self.source,
            interval=MINUTE,
            instruments=instruments,
            symbols=SYMBOLS,
            history_start=0,
            live_from=START,
            watermark=self.watermark,
            speed=self.speed,
        )

    async def candles(self, *_):
        return self.stored


class Bot:
    def __init__(self, lockstep=False, interval="1m"):
        self.feed, self.bar, self.wall_time = Feed(), START, 0
        others = {name: Peer(name) for name in ("memory", "reasoning", "executor", "lab")}
        self.peers, self.outages = SimpleNamespace(feed=self.feed, **others), Outages()
        values = {"market.symbols": SYMBOLS, "market.interval": interval, "exchange.lockstep": lockstep}
        self.settings, self.told = make_settings(values), []
        self.start_gateway(WatchState())

    def start_gateway(self, watched):
        self.monitor = Monitor(
            self.peers, Peer("gateway"), self.settings, watched, ErrorTally({}), lambda: self.wall_time
        )

    async def after(self, wall_ms):
        self.wall_time += wall_ms
        status = await self.monitor.status()
        self.told += self.outages.observe(status)
        return status

    async def trade(self, bars, symbols=SYMBOLS, reason="in_band"):
        for _ in range(bars):
            self.bar, self.wall_time = self.bar + MINUTE, self.wall_time + MINUTE
            self.feed.watermark = max(self.feed.watermark, self.bar)
            hold = {"action": "HOLD", "move": "hold", "price": Decimal(1), "exposure": 0, "target": 0}
            hold |= {"portfolio": "main", "weight": 0, "target_weight": 0}
            self.monitor.hear(
                DecisionSummary(id=1, symbol=symbol, time=self.bar, reason=reason, **hold)
                for symbol in symbols
            )
            status = await self.after(0)
        return status


@pytest.fixture
async def bot():
    bot = Bot()
    assert (await bot.trade(5)).degraded == []
    return bot


@pytest.mark.parametrize("lockstep", [False, True])
async def test_one_silent_symbol_is_named_by_its_third_bar_and_its_return_is_told(lockstep):
    bot = Bot(lockstep)
    await bot.trade(5)
    assert (await bot.trade(2, ["BTCUSDT"])).undecided == []
    status = await bot.trade(1, ["BTCUSDT"])
    sentence = (
        f"No timely decision on ETHUSDT since {iso(START + 5 * MINUTE)}: "
        "no bars are coming from the exchange, or a clock is wrong."
    )
    assert status.degraded == [sentence]
    await bot.trade(20, ["BTCUSDT"])
    assert (await bot.trade(1)).degraded == []
    assert bot.told == [sentence, "Decisions on ETHUSDT are timely again."]


async def test_late_decisions_do_not_count_though_the_feeds_clock_is_a_day_ahead(bot):
    bot.feed.watermark += DAY
    status = await bot.trade(3, reason="late")
    assert [each.symbol for each in status.undecided] == SYMBOLS
    assert "too late" in status.degraded[0]


async def test_a_stop_that_is_found_on_catching_up_is_no_timely_decision(bot):
    undecided = (await bot.trade(4, reason="late")).undecided
    sale = {"action": "SELL", "move": "decrease", "price": Decimal(1), "exposure": 1, "target": 0}
    sale |= {"portfolio": "main", "weight": 0.5, "target_weight": 0}
    bot.monitor.hear([DecisionSummary(id=2, symbol="BTCUSDT", time=bot.bar - 1, reason="stop", **sale)])
    assert (await bot.after(0)).undecided == undecided
    assert len(undecided) == 2


async def test_a_hung_feed_that_calls_itself_healthy_is_noticed(bot):
    assert (await bot.after(150 * SECOND)).degraded == []
    assert "No timely decision on BTCUSDT, ETHUSDT" in (await bot.after(SECOND)).degraded[0]
    assert len(bot.told) == 1


async def test_an_executor_that_is_far_behind_is_noticed_while_the_feed_is_silent(bot):
    bot.feed.watermark += 30 * MINUTE
    await bot.after(0)
    bot.feed.up = False
    assert len((await bot.trade(5)).undecided) == 2


async def test_a_decision_heard_late_does_not_hide_a_feed_that_is_stuck(bot):
    bot.feed.watermark += MINUTE
    await bot.after(MINUTE)
    bot.wall_time += MINUTE
    await bot.trade(1)  # the bar that closed two minutes ago
    assert len((await bot.after(MINUTE)).undecided) == 2


async def test_a_fast_simulator_is_watched_at_its_own_pace(bot):
    bot.feed.speed = 60
    assert (await bot.after(2 * SECOND)).undecided == []
    assert len((await bot.after(SECOND)).undecided) == 2


async def test_a_real_market_that_runs_behind_this_machines_clock_is_noticed():
    bot = Bot()
    bot.feed.source, bot.bar = "exchange", wall_ms() - 10 * MINUTE
    assert len((await bot.trade(1)).undecided) == 2
    assert (await bot.trade(9)).undecided == []


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda bot: setattr(bot.feed, "up", False), "the feed service does not answer"),
        (lambda bot: setattr(bot.peers.executor, "up", False), "the executor service does not answer"),
        (lambda bot: bot.peers.executor.report(phase="stopped"), "the executor service is stopped"),
        (lambda bot: bot.feed.listing.update(BTCUSDT="BREAK"), "the exchange lists it as BREAK"),
        (
            lambda bot: bot.feed.stored.extend("ab"),
            "the feed has the bars, but the executor has not decided them",
        ),
    ],
)
async def test_the_reason_is_the_best_that_is_known(bot, fault, reason):
    fault(bot)
    assert (await bot.after(3 * MINUTE)).undecided[0].reason == reason


async def test_a_restart_of_the_gateway_does_not_turn_the_status_green(bot):
    await bot.after(2 * MINUTE)
    bot.start_gateway(WatchState.model_validate_json(bot.monitor.watchdog.state.model_dump_json()))
    assert len((await bot.after(MINUTE)).undecided) == 2


async def test_daily_bars_are_missed_within_minutes():
    bot = Bot(interval="1d")
    await bot.trade(1)
    assert (await bot.after(DAY + MINUTE)).undecided == []
    assert len((await bot.after(MINUTE)).undecided) == 2


async def test_a_first_start_is_excused_only_while_it_makes_progress():
    bot = Bot()
    bot.peers.executor.report(phase="training")
    bot.peers.lab.report(phase="training", progress=Progress(label="Training", done=1, total=9))
    await bot.after(0)
    for done in range(2, 8):
        bot.peers.lab.report(progress=Progress(label="Training", done=done, total=9))
        assert (await bot.after(9 * MINUTE)).undecided == []
    assert (await bot.after(9 * MINUTE)).undecided == []
    assert (await bot.after(3 * MINUTE)).degraded == [
        "No timely decision on BTCUSDT, ETHUSDT yet: the executor service is waiting for a checkpoint."
    ]


async def test_a_waiting_or_finished_replay_raises_no_alarm():
    bot = Bot(lockstep=True)
    assert (await bot.after(DAY)).degraded == []
    await bot.trade(5)
    bot.bar += DAY  # a hole in all the data
    await bot.trade(1)
    assert (await bot.after(DAY)).degraded == []
    await bot.trade(2, ["BTCUSDT"])
    bot.feed.report(phase="finished")
    assert (await bot.trade(2, ["BTCUSDT"])).degraded == []
    assert bot.told == []


async def test_a_model_that_never_worked_is_notified_and_a_chosen_lack_is_not():
    bot = Bot()
    fault, choice = "Rules stand in for llama: it does not answer.", "No news feed is set."
    bot.peers.reasoning.report(degraded=[fault, choice], expected=[choice])
    await bot.trade(LASTING - 1)
    assert bot.told == []
    await bot.trade(3 * LASTING)
    assert bot.told == [fault]


@pytest.mark.parametrize(
    ("name", "phase"), [("executor", "stopped"), ("feed", "stopped"), ("lab", "trading")]
)
async def test_the_bot_is_not_ready_while_a_service_that_trading_needs_is_down(bot, name, phase):
    getattr(bot.peers, name).up = False
    assert (await bot.monitor.health()).phase == phase
    getattr(bot.peers, name).up = True
    assert (await bot.monitor.health()).phase == "trading"


@pytest.mark.parametrize(
    ("lockstep", "silent", "phase"),
    [(True, "memory", "waiting"), (True, "lab", "trading"), (False, "memory", "trading")],
)
async def test_only_a_replay_waits_for_a_service_and_only_for_one_that_it_needs(lockstep, silent, phase):
    bot = Bot(lockstep)
    await bot.trade(2)
    getattr(bot.peers, silent).up = False
    assert (await bot.after(0)).phase == phase
