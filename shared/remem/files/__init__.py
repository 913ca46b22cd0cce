"""The one reader of users' files: candles, headlines, the Fear & Greed index and trading records."""

from remem.files.candles.reading import Survey, candles_from_frame, read_candles, survey_bytes, survey_candles
from remem.files.formats.sources import read_text
from remem.files.matching import match_trades
from remem.files.options import ReadOptions
from remem.files.records import Headline, TradeRecord, read_headlines, read_sentiment, read_trades

__all__ = [
    "Headline",
    "ReadOptions",
    "Survey",
    "TradeRecord",
    "candles_from_frame",
    "match_trades",
    "read_candles",
    "read_headlines",
    "read_sentiment",
    "read_text",
    "read_trades",
    "survey_bytes",
    "survey_candles",
]
