"""Whatever the market, the orders, the kills and the outages, a margin account's stored books balance."""

from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from remem.contracts.executor import MAIN, TradeFilter
from remem.contracts.feed import Bar, BarBatch, MarketInfo, Quote
from remem.market.instruments import InstrumentHistory
from remem.market.timescale import Timescale
from remem.portfolio.steps import Listing
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.strategies import Strategy
from remem.strategies.base import asker_of, rules_for
from remem.strategies.catalog import StrategySource
from remem.strategies.indicators import Indicators
from remem.strategies.recent import Latest, RecentMarket
from remem.strategies.relay import RelayedAnswer
from remem.strategies.views import Market
from remem.times import HOUR
from remem_executor import views
from remem_executor.advice import AdviceStore
from remem_executor.audit import audit
from remem_executor.decision_log import DecisionLog
from remem_executor.ledger import Ledger
from remem_executor.plans import Plan
from remem_executor.portfolios import Portfolios
from remem_executor.schema import MIGRATIONS
from remem_executor.steering import Steering
from tests.support.markets import START, from_closes
from tests.support.orders import FUTURES, RECKLESS, RandomOrders, gappy_hours, random_funding

SEEDS = [*range(24), 56]
EVERYTHING = TradeFilter(), 100_000, None


class Killed(Exception):
    pass


class Bot:
    """The executor's books on a seeded market. Settlements reach it up to three hours late."""

    def __init__(self, folder, seed):
        self.random, self.strategy = np.random.default_rng(seed), RandomOrders(seed=seed, silence=0.6)
        venue = [FUTURES, FUTURES | {"broker.max_leverage": 20}, RECKLESS][seed % 3]
        values = venue | {"risk.stop_loss": seed % 2 * 0.03}
        self.settings = with_overrides(Settings(), values)
        self.plans = {
            MAIN: Plan(
                StrategySource("mine", folder), {}, self.strategy, rules_for(self.strategy, self.settings)
            )
        }
        self.candles = {f"{name}USDT": gappy_hours(seed, 120, f"{name}USDT") for name in "ABC"}
        self.funding = {symbol: random_funding(seed, each) for symbol, each in self.candles.items()}
        rules = {symbol: InstrumentHistory(each).at(START) for symbol, each in self.candles.items()}
        times = {"history_start": START, "live_from": START, "watermark": START}
        self.market = MarketInfo(
            source="exchange", interval=HOUR, instruments=rules, symbols=[*rules], **times
        )
        self.data = RecentMarket(Timescale(HOUR), 1_000)
        self.data.latest = Latest(listing=Listing(rules, frozenset()))
        self.store = Database(folder / "executor.db", MIGRATIONS, durable=False)
        self.ledger = Ledger(self.store)
        self.ledger.save_market(self.market)
        self.start()

    def start(self):
        watch = SimpleNamespace(market=self.market, data=self.data, precedents={})
        with self.store.transaction():
            self.portfolios = Portfolios(
                self.plans, watch, self.ledger, DecisionLog(self.store), AdviceStore(self.store)
            )

    def run(self):
        off_until, last = 0, START + 120 * HOUR
        for time in range(START + HOUR, last + 1, HOUR):
            if self.random.random() < 0.04:
                off_until = min(time + self.random.integers(1, 30) * HOUR, last)
            if time >= off_until:
                self.learn(time, time if time == last else time - self.random.integers(4) * HOUR)
                bars = [bar for symbol in self.candles if (bar := self.bar_of(symbol, time))]
                stragglers = self.random.choice([0, 0, 0, 1])
                for some in filter(None, [bars[stragglers:], bars[:stragglers]]):
                    self.take(
                        BarBatch(time=time, watermark=time + 2_000, sent_at=0, lockstep=True, bars=some)
                    )
        return self

    def learn(self, time, funded_until):
        for symbol, candles in self.candles.items():
            self.data.add(candles.between(end=time))
            self.data.fundings[symbol] = self.data.funding(symbol).with_rows(
                self.funding[symbol].between(0, funded_until)
            )
        listed = frozenset(symbol for symbol in self.candles if self.data.last_close(symbol))
        self.data.latest = Latest(time, Listing(self.market.instruments, listed))

    def bar_of(self, symbol, time):
        for opened_at, first, high, low, close, volume in (
            self.candles[symbol].between(time - HOUR, time).rows()
        ):
            quote = Quote(bid=f"{close:.2f}", ask=f"{close + 0.01:.2f}", time=time + 1_000)
            prices = {"open": first, "high": high, "low": low, "close": close, "volume": volume}
            return Bar(
                symbol=symbol,
                open_time=opened_at,
                state=None,
                quote=quote if self.random.random() < 0.5 else None,
                **prices,
            )
        return None

    def take(self, batch):
        """A kill comes before a commit or after it, and the batch is then delivered again."""
        while True:
            try:
                for part in (self.catch_up, self.command, self.trade):
                    with self.store.transaction():
                        part(batch)
                        self.maybe_die()
                    self.maybe_die()
                return
            except Killed:
                self.start()

    def maybe_die(self):
        if self.random.random() < 0.03:
            raise Killed

    def catch_up(self, batch):
        if gaps := self.portfolios.behind(MAIN, batch):
            missed = [self.candles[s].between(since - HOUR, batch.time - HOUR) for s, since in gaps.items()]
            self.portfolios.catch_up(MAIN, missed, batch.time)

    def command(self, batch):
        if self.random.random() < 0.1:
            log, command = DecisionLog(self.store), self.random.choice(["flatten", "pause", *["resume"] * 6])
            Steering(self.settings, self.plans, self.ledger, log, self.market, False, batch).obey(
                command, MAIN, None
            )
            self.portfolios.reload(MAIN)

    def trade(self, batch):
        answer, shown = None, self.portfolios.preview(MAIN, batch, None)
        if shown.equity:
            market = Market(self.data, batch.time, self.data.latest.listing, Indicators(self.data))
            answer = RelayedAnswer(batch.time, asker_of(self.strategy).ask(market, shown))
        self.portfolios.trade(batch, {MAIN: answer}, ())
        assert self.ledger.state(MAIN).equity >= 0


def held_at(time, fills):
    """The quantities that may have been held at a settlement. Only a liquidation leaves that in doubt."""
    surely, perhaps = Decimal(0), Decimal(0)
    for fill in fills:
        opened_at, coins = fill.time // HOUR * HOUR, fill.quantity if fill.side == "BUY" else -fill.quantity
        is_before = time > (fill.time if fill.priced_by in ("open", "quote") else opened_at + HOUR - 1)
        if fill.priced_by == "liquidation" and opened_at < time <= opened_at + HOUR:
            perhaps += coins
        elif is_before:
            surely += coins
    return {surely, surely + perhaps}


@pytest.fixture(scope="module")
def bots(tmp_path_factory):
    bots = {seed: Bot(tmp_path_factory.mktemp("books"), seed).run() for seed in SEEDS}
    yield bots
    for each in bots.values():
        each.store.close()


@pytest.fixture(params=SEEDS)
def bot(request, bots):
    return bots[request.param]


def test_the_seeds_reach_what_is_hardest(bots):
    fills, payments, events = (
        [item for bot in bots.values() for item in page(bot.ledger).items]
        for page in (
            lambda ledger: ledger.fills(*EVERYTHING),
            lambda ledger: ledger.payments(*EVERYTHING),
            lambda ledger: ledger.events(MAIN, 1_000, None),
        )
    )
    assert {each.priced_by for each in fills} == {
        "open",
        "quote",
        "limit",
        "stop",
        "take_profit",
        "liquidation",
    }
    assert {each.kind for each in payments} == {"funding", "insurance"}
    assert {each.kind for each in events} >= {"liquidation", "halt", "gap"}


def test_the_books_balance(bot):
    assert list(audit(bot.store)) == []
    state, payments = bot.ledger.state(MAIN), bot.ledger.payments(*EVERYTHING).items
    trips = [*bot.ledger.round_trips(*EVERYTHING).items, *state.open_trips()]
    insured = float(sum(each.amount for each in payments if each.kind == "insurance"))
    assert sum(each.profit for each in trips) + insured == pytest.approx(state.equity - 10_000, abs=1e-3)
    status = views.portfolio_of(MAIN, bot.plans[MAIN], state, {}, bot.market, {}, "")
    realised = sum(each.realised for each in bot.ledger.fills(*EVERYTHING).items)
    gain = (
        realised + sum(each.unrealised for each in status.positions) + sum(each.amount for each in payments)
    )
    assert float(gain) == pytest.approx(float(status.equity) - 10_000, abs=1e-5)


def test_each_settlement_is_paid_once_on_what_was_held_then(bot):
    fills, state = bot.ledger.fills(*EVERYTHING).items, bot.ledger.state(MAIN)
    payments = [each for each in bot.ledger.payments(*EVERYTHING).items if each.kind == "funding"]
    paid = {(each.symbol, each.time): each for each in payments}
    assert len(paid) == len(payments)
    for symbol, funding in bot.funding.items():
        own = [each for each in fills if each.symbol == symbol]
        for time, rate, mark in funding.between(0, state.holdings[symbol].decided_at):
            payment = paid.pop((symbol, time), None)
            assert (payment.quantity if payment else 0) in held_at(time, own)
            assert not payment or float(payment.amount) == pytest.approx(
                -float(payment.quantity) * mark * rate, abs=1e-7
            )
    assert not paid


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM payments WHERE id = 1",
        "UPDATE payments SET rate = '0.5' WHERE id = 1",
        "UPDATE entries SET kind = 'insurance' WHERE kind = 'funding'",
    ],
)
def test_verify_finds_bent_funding(bots, tampering):
    store = bots[0].store
    with pytest.raises(Killed), store.transaction():
        store.execute(tampering)
        assert list(audit(store))
        raise Killed


class Hedged(Strategy):
    def targets(self, market, portfolio):
        return None if portfolio.targets else {"AUSDT": 3, "BUSDT": -3}


def test_a_hedge_is_not_liquidated_because_one_coins_bar_comes_first_after_an_outage(tmp_path):
    """Both coins fall by 40%, which costs the pair nothing."""
    bot = Bot(tmp_path, 4)
    bot.strategy, closes = Hedged(), [100.0] * 3 + np.linspace(99, 60, 40).tolist() + [60.0]
    bot.candles = {symbol: from_closes(closes, symbol, HOUR, START) for symbol in bot.candles}
    for hour, batches in ((1, ["ABC"]), (2, ["ABC"]), (len(closes), ["A", "BC"])):
        bot.learn(time := START + hour * HOUR, 0)
        for names in batches:
            bars = [bot.bar_of(f"{name}USDT", time) for name in names]
            batch = BarBatch(time=time, watermark=time + 2_000, sent_at=0, lockstep=True, bars=bars)
            with bot.store.transaction():
                bot.catch_up(batch)
                bot.trade(batch)
    state = bot.ledger.state(MAIN)
    assert (state.liquidations, state.fills, list(audit(bot.store))) == (0, 2, [])
    assert state.equity == pytest.approx(10_000 - float(state.costs), abs=5)
    bot.store.close()
