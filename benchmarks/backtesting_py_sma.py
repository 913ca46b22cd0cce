"""The SMA cross of `indicator_sma.py`, as backtesting.py's users write it. Takes a CSV of candles."""

import sys

import pandas as pd
from backtesting import Backtest, Strategy


def sma(closes, bars):
    return pd.Series(closes).rolling(bars).mean()


class Cross(Strategy):
    def init(self):
        self.fast, self.slow = self.I(sma, self.data.Close, 20), self.I(sma, self.data.Close, 60)

    def next(self):
        if self.fast[-1] > self.slow[-1]:
            if not self.position:
                self.buy()
        elif self.position:
            self.position.close()


if __name__ == "__main__":
    bars = pd.read_csv(sys.argv[1], index_col=0).rename(columns=str.capitalize)
    bars.index = pd.to_datetime(bars.index, unit="ms")
    # It trades whole coins only, so it needs the cash for many.
    found = Backtest(bars, Cross, cash=1e9, commission=0.001).run()
    print(f"{found['Return [%]']:.2f}% in {found['# Trades']} round trips")
