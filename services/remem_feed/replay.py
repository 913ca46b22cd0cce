"""Follows a simulator in lockstep."""

from remem.market.candles import Row
from remem.runtime.lockstep import Barrier
from remem.runtime.outbox import Outbox
from remem_feed.binance.stream import Stream
from remem_feed.listing import revised
from remem_feed.panel.keeper import PanelKeeper
from remem_feed.publisher import BarPublisher
from remem_feed.session import ExchangeSession


async def replay(
    stream: Stream,
    publisher: BarPublisher,
    session: ExchangeSession,
    panel: PanelKeeper,
    outbox: Outbox,
    barrier: Barrier,
    patience_s: float,
) -> None:
    """Returns when the data has run out and every service has committed the last bar."""
    watched: list[tuple[str, Row]] = []
    after = publisher.watermark
    while True:
        # The next bar is fetched while the services work on this one, and shown to them only afterwards.
        step = await stream.next_bar(after, patience_s)
        debate_seq = await barrier.wait(outbox.head)
        if outbox.head or step is None:
            panel.trading_has_begun.set()
        if step is None:
            return
        after, market = step.time, publisher.market
        if changed := {name: rules for name, rules in step.instruments.items() if name in market.instruments}:
            publisher.adopt(revised(market, instruments=market.instruments | changed))
        if session.funding:
            await session.funding.before_batch(market, step.time, stream.funding_times)
        if step.rows and step.rows.keys() <= publisher.only_watched:
            watched += step.rows.items()  # as in a backtest, only a traded bar moves time on
            continue
        if session.daily.is_due(step.time):
            await session.daily.fetch(publisher.market, step.time)
        new_round = await panel.round_for_batch(step.time)
        await publisher.publish(step.time, step.time, step.rows, stream.quote, debate_seq, watched, new_round)
        watched = []
