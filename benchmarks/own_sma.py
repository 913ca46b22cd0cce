"""An SMA cross as a user writes it: both means are worked out, and an answer given, on every bar."""

from remem.strategies import Strategy


class Cross(Strategy):
    def targets(self, market, portfolio):
        closes = market.bars("BTCUSDT").close
        if len(closes) < 60:
            return None
        return {"BTCUSDT": 1.0} if closes[-20:].mean() > closes[-60:].mean() else {}
