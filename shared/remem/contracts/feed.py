"""What the feed publishes and answers."""

from collections.abc import AsyncIterator
from typing import Literal, Protocol

from remem.contracts.common import Message, Publisher
from remem.contracts.trial import DEADLINE_MS, PanelInfo, PanelRound
from remem.market.candles import Candles, Row
from remem.market.frame import FeatureFrame
from remem.market.funding import Funding, Settlement
from remem.market.timescale import Timescale
from remem.money import ZERO, Money
from remem.times import DAY, NEVER, wall_ms

BAR_BATCHES = "ticks"
"""A topic's name is part of its readers' stored cursors."""
CANDLE_PAGE, _ROUND_PAGE = 10_000, 20

MarketSource = Literal["exchange", "replay", "synthetic"]


class Instrument(Message):
    """An exchange's rules for one symbol. A zero turns a rule off."""

    symbol: str
    base: str
    quote: str
    status: str = "TRADING"
    tick: Money = ZERO
    step: Money = ZERO
    min_quantity: Money = ZERO
    max_quantity: Money = ZERO
    min_notional: Money = ZERO
    max_notional: Money = ZERO
    is_settled: bool = False
    """A perpetual that the exchange has delisted, and whose positions it has closed."""
    delists_at: int = 0
    """When the exchange has said that it will do so."""

    def last_close(self, interval: int) -> int:
        """Of a settled contract's last true bar, if that is known. The exchange may go on with flat ones."""
        return -(-self.delists_at // interval) * interval if self.is_settled and self.delists_at else NEVER


class Quote(Message):
    bid: Money
    ask: Money
    time: int
    """Market time of arrival, or the exchange's stamp if that is earlier. Spot stamps none."""


class Bar(Message):
    symbol: str
    open_time: int
    open: float
    high: float
    low: float
    close: float
    volume: float
    state: list[float] | None
    """In the order of `remem.market.state.FEATURES`. None while the symbol warms up."""
    quote: Quote | None = None
    """The latest quote when the batch was published. Late bars have none."""


class NewsItem(Message):
    kind: Literal["headline", "sentiment"]
    text: str
    source: str
    known_at: int
    """When the feed first saw it, whatever date its publisher claims."""
    symbols: list[str] = []
    """Empty for news about the whole market."""
    url: str = ""


class BarBatch(Message):
    """The bars that closed at `time`. A batch without bars moves market time on through silence.

    Each symbol's bars come once and in order. A straggler comes in a later batch, with its own `time`.
    """

    time: int
    watermark: int
    """Market time at publication. In lockstep it equals `time`.

    It never goes back, unless the feed finds it ahead of the exchange's clock.
    """
    sent_at: int
    """Wall time at publication."""
    speed: float = 1.0
    """Market seconds per wall second. Only a simulator's differs from 1."""
    bars: list[Bar] = []
    daily: dict[str, list[Row]] = {}
    """Daily bars, traded and reference, that became known with this batch.

    In lockstep a day comes in the first batch at or after its close. Live it may come later, and years may
    come at once. `fetch_daily` may have given some already, so merge them with `Candles.filled_from`.
    """
    watched: list[Bar] = []
    """Bars for strategies alone, oldest first. In lockstep, also those since the last traded bar."""
    watched_daily: dict[str, list[Row]] = {}
    """Like `daily`, for the watched symbols."""
    news: list[NewsItem] = []
    round: int = 0
    """When a round of the forecast trial began that has just been stored, with all before it. 0: none."""
    lockstep: bool = False
    """The market stands still until every service has committed this batch."""
    debate_seq: int = 0
    """In lockstep: reasoning's outbox held this many messages when the batch was released."""
    market_revision: int = 0
    """Changes when the instruments or any list of symbols of `MarketInfo` do."""
    funding_revision: int = 0
    """Changes when settlements of funding have been stored. In lockstep, all up to `time` have been."""

    def marker(self) -> dict[str, object]:
        """Its round and its clock, to be stored so that a restart can finish that round."""
        return self.model_dump(include={"time", "watermark", "sent_at", "speed", "round", "lockstep"})

    def is_in_time(self, deadline_ms: int = DEADLINE_MS) -> bool:
        """To forecast the round that it announces."""
        return self.now() <= self.round + deadline_ms

    def now(self) -> int:
        """Market time, counting how long the batch has waited. In lockstep the market waited too."""
        waited_ms = 0 if self.lockstep else max(0, wall_ms() - self.sent_at)
        return self.watermark + int(waited_ms * self.speed)

    @property
    def trace_id(self) -> str:
        return trace_id(self.time)


def trace_id(time: int) -> str:
    """The id that logs, decisions and fills carry from a candle onwards."""
    return f"bar-{time // 1000}"


class MarketInfo(Message):
    source: MarketSource
    interval: int
    instruments: dict[str, Instrument]
    """Every symbol that is traded, or ever was."""
    symbols: list[str]
    """Those to trade now."""
    reference: list[str] = []
    """Symbols with daily bars alone, which are learnt from and never traded."""
    watched: dict[str, Instrument] = {}
    """Symbols that strategies read, and that are neither traded nor learnt from."""
    history_start: int
    live_from: int
    """Bars that open before this are history, read by pages. Later ones are published as batches."""
    watermark: int
    revision: int = 0
    speed: float = 1.0
    """Market seconds per wall second: more than one where a simulator runs free."""

    @property
    def known(self) -> dict[str, Instrument]:
        """Traded or watched."""
        return self.instruments | self.watched


class FeedApi(Publisher, Protocol):
    async def market(self) -> MarketInfo:
        """Raises `Unavailable` until the history is stored."""

    async def candles(self, symbol: str, start: int, end: int, limit: int) -> list[Row]:
        """The first `limit` candles that open at or after `start` and before `end`."""

    async def daily(self, symbol: str, start: int, end: int) -> list[Row]:
        """The stored daily bars that open at or after `start` and before `end`."""

    async def funding(self, symbol: str, start: int, end: int) -> list[Settlement]:
        """The stored settlements at or after `start` and before `end`. On spot there are none.

        None is stored before all the symbol's earlier ones are, back to the start of its history.
        """

    async def panel(self) -> PanelInfo: ...

    async def rounds(self, start: int, end: int, limit: int) -> list[PanelRound]:
        """The first `limit` that begin at or after `start` and before `end`."""

    async def panel_candles(self, symbol: str, start: int, end: int, limit: int) -> list[Row]:
        """As `candles`, of the panel's own interval."""

    async def closes(self, symbol: str, times: list[int]) -> list[tuple[int, float]]:
        """For each of these rising times, the last close by then: when it was, and its price.

        Daily bars stand in where finer ones are no longer kept. Both are zero where there is none.
        """


async def candle_pages(
    feed: FeedApi, symbol: str, interval: int, start: int, end: int
) -> AsyncIterator[Candles]:
    import asyncio  # slow to import, and a backtest needs none

    while rows := await feed.candles(symbol, start, end, CANDLE_PAGE):
        yield Candles.from_rows(symbol, interval, rows)
        if len(rows) < CANDLE_PAGE:
            return
        start = rows[-1][0] + 1
        await asyncio.sleep(0)


async def fetch_candles(feed: FeedApi, symbol: str, interval: int, start: int, end: int) -> Candles:
    pages = [page async for page in candle_pages(feed, symbol, interval, start, end)]
    return Candles.join([Candles.from_rows(symbol, interval, []), *pages])


async def fetch_frame(feed: FeedApi, symbol: str, interval: int, start: int, end: int) -> FeatureFrame:
    """The candles that open from `start` up to `end`, with the states that the feed gave them."""
    import asyncio

    candles = await fetch_candles(feed, symbol, interval, start - Timescale(interval).warm_up, end)
    frame = await asyncio.to_thread(FeatureFrame.of, candles)
    return frame[int(candles.open_time.searchsorted(start)) :]


async def fetch_newer_funding(feed: FeedApi, known: Funding) -> Funding:
    """The same object, if there is nothing new."""
    rows = await feed.funding(known.symbol, int(known.times.max(initial=0)) + 1, NEVER)
    return known.with_rows(rows) if rows else known


async def round_pages(feed: FeedApi, start: int, end: int) -> AsyncIterator[list[PanelRound]]:
    """Those that begin at or after `start` and before `end`, in steps too short to hold up a bar."""
    import asyncio

    while start < end and (page := await feed.rounds(start, end, _ROUND_PAGE)):
        yield page
        start = page[-1].time + 1 if len(page) == _ROUND_PAGE else end
        await asyncio.sleep(0)


async def fetch_rounds(feed: FeedApi, start: int, end: int) -> list[PanelRound]:
    return [each async for page in round_pages(feed, start, end) for each in page]


async def fetch_daily(feed: FeedApi, market: MarketInfo, until: int) -> dict[str, Candles]:
    """By symbol, traded and reference: the daily bars that had closed by `until`. There may be none."""
    return {
        symbol: Candles.from_rows(symbol, DAY, await feed.daily(symbol, 0, until - DAY + 1))
        for symbol in sorted({*market.symbols, *market.reference})
    }
