"""Turns files of headlines, sentiment and trades into the notes that a backtest remembers."""

from collections.abc import Sequence
from pathlib import Path

from remem.contracts.memory import Note
from remem.files import ReadOptions, match_trades, read_headlines, read_sentiment, read_trades
from remem.files.findings import Tell, warn
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.news import distinct, headline_item, sentiment_item
from remem.memory.notes import news_note, passages
from remem.memory.seeding import trade_notes


def read_notes(
    market: Sequence[Candles],
    options: ReadOptions,
    headlines: Sequence[Path] = (),
    sentiment: Sequence[Path] = (),
    trades: Sequence[Path] = (),
    reports: Sequence[Path] = (),
    tell: Tell = warn,
) -> list[Note]:
    """The notes, each known from its time in the file. `tell` gets the warnings about the files.

    `reports` have the columns of headlines, and last longer.
    """
    symbols = [candles.symbol for candles in market]
    items = [
        headline_item(each.title, each.source or path.name, each.time, symbols, each.url)
        for path in headlines
        for each in read_headlines(path, options, tell)
    ]
    for path in sentiment:
        items += [sentiment_item(value, time) for time, value in read_sentiment(path, options, tell)]
    notes = [*map(news_note, distinct(items))]
    for path in reports:
        for each in read_headlines(path, options, tell):
            notes += passages(
                Note(kind="note", layer="long", text=each.title, known_at=each.time, source=path.name)
            )
    for path in trades:
        matched, unmatched = match_trades(read_trades(path, options, tell), symbols, str(path))
        notes += trade_notes(matched, [*map(FeatureFrame.of, market)], path.name)
        tell(unmatched)
    return notes
