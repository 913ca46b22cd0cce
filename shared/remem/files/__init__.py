"""The one reader of users' files: candles, funding, headlines, the Fear & Greed index, trades and series."""

from remem.files.candles.reading import Survey, candles_from_frame, read_candles, survey_bytes, survey_candles
from remem.files.formats.sources import read_text
from remem.files.funding.reading import funding_from_frame, read_funding
from remem.files.matching import match_trades
from remem.files.options import ReadOptions
from remem.files.records import Headline, TradeRecord, read_headlines, read_sentiment, read_trades
from remem.files.series.reading import read_series, series_from_frame

__all__ = [
    "Headline",
    "ReadOptions",
    "Survey",
    "TradeRecord",
    "candles_from_frame",
    "funding_from_frame",
    "match_trades",
    "read_candles",
    "read_funding",
    "read_headlines",
    "read_sentiment",
    "read_series",
    "read_text",
    "read_trades",
    "series_from_frame",
    "survey_bytes",
    "survey_candles",
]
