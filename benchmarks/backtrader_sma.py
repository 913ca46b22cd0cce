"""The yardstick: the same SMA cross in backtrader. Takes a gzipped CSV of candles."""

import csv
import gzip
import sys
from datetime import UTC, datetime

import backtrader as bt


class Rows(bt.feed.DataBase):
    def start(self):
        self._rows = csv.reader(gzip.open(self.p.dataname, "rt"))  # noqa: SIM115
        next(self._rows)

    def _load(self):
        if (row := next(self._rows, None)) is None:
            return False
        self.lines.datetime[0] = bt.date2num(datetime.fromtimestamp(int(row[0]) / 1000, UTC))
        for name, value in zip(("open", "high", "low", "close", "volume"), row[1:], strict=True):
            getattr(self.lines, name)[0] = float(value)
        return True


class Cross(bt.Strategy):
    def __init__(self):
        self.above = bt.ind.SMA(period=20) > bt.ind.SMA(period=60)

    def next(self):
        if self.above[0] and not self.above[-1] and not self.position:
            self.buy(size=0.1)
        elif self.position and not self.above[0]:
            self.close()


if __name__ == "__main__":
    engine = bt.Cerebro(stdstats=False)
    engine.adddata(Rows(dataname=sys.argv[1], timeframe=bt.TimeFrame.Minutes))
    engine.addstrategy(Cross)
    engine.broker.setcash(100_000)
    engine.broker.setcommission(0.001)
    engine.run()
    print(f"{engine.broker.getvalue() - 100_000:.2f}")
