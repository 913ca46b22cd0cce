"""Every symbol's days so far, as a service keeps them between batches."""

from collections.abc import Mapping

from remem.market.candles import Candles, Row
from remem.market.slow import SlowFrame
from remem.times import DAY


class SlowFrames(dict[str, SlowFrame]):
    """By symbol."""

    @classmethod
    def of(cls, daily: Mapping[str, Candles]) -> "SlowFrames":
        return cls({symbol: SlowFrame.of(daily[symbol]) for symbol in sorted(daily)})

    def extend(self, daily: Mapping[str, list[Row]]) -> list[SlowFrame]:
        """Take a batch's daily bars, and return the frames that they changed."""
        changed = []
        for symbol, rows in daily.items():
            candles = Candles.from_rows(symbol, DAY, rows)
            if known := self.get(symbol):
                candles = known.candles.filled_from(candles)
            if len(candles) > len(known or ()):
                self[symbol] = SlowFrame.of(candles)
                changed.append(self[symbol])
        return changed
