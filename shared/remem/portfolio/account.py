"""One portfolio's books through a bar: orders fill or expire, holdings are valued, and new orders follow."""

from collections.abc import Mapping, Sequence

from remem.market.candles import Candles
from remem.market.daily import redenominations
from remem.market.timescale import Timescale
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.filling import Filler
from remem.portfolio.rebalancing import Rebalancer
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Priced, Prices, Step
from remem.settings.trading import BrokerSettings, RiskSettings


class Account:
    def __init__(
        self, state: PortfolioState, costs: BrokerSettings, limits: RiskSettings, timescale: Timescale
    ) -> None:
        """It trades nothing until it is given a listing to `follow`."""
        self.state, self.costs, self.limits = state, costs, limits
        self.broker = Broker(state, costs)
        self.listing = Listing({}, frozenset())
        self.rebalancer = Rebalancer(state, self.broker, limits)
        self._filler = Filler(state, self.broker, limits, timescale)
        self._interval = timescale.interval

    def follow(self, listing: Listing) -> None:
        """Trade these symbols from now on, by these instruments."""
        self.listing = listing
        self.broker.follow(listing.instruments)

    def settle(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """Fill the orders that the bars reach and value the holdings, before the strategy is asked."""
        state = self.state
        step = Step(time, bars, now, now is not None and self.limits.is_late(time, now))
        if self.listing.delisted:
            self._close_delisted(step)
        self._fill(step)
        for bar in bars:
            holding = state.holdings[bar.symbol]
            holding.price, holding.decided_at, holding.filled_until = bar.close, time, 0
        if now is not None:
            self.rebalancer.rest_deferred(step, (state.holdings[bar.symbol] for bar in bars))
        equity_before = state.equity
        state.mark(time)
        risk.watch_losses(state, equity_before, self.limits)
        self.rebalancer.withdraw_barred(step, self.listing)
        step.weights = state.weights()
        return step

    def fill_early(self, time: int, bars: Sequence[Priced], now: int) -> Step:
        """Only the fills of bars that have come and are not yet settled. `settle` values them later.

        A bar after a gap is left alone, since `catch_up` must come first.
        """
        holdings = self.state.holdings
        joined = {
            s
            for s, each in holdings.items()
            if max(each.decided_at, each.filled_until) >= time - self._interval
        }
        step = Step(time, [bar for bar in bars if bar.symbol in joined], now, self.limits.is_late(time, now))
        self._fill(step)
        for bar in step.bars:
            holdings[bar.symbol].filled_until = time
        return step

    def trade(self, step: Step, weights: Mapping[str, float] | None) -> None:
        """Order what a strategy's answer and the limits call for. None starts no new trade."""
        if weights is not None:
            self.rebalancer.take(weights, step.weights)
        if not step.late:
            step.decisions += self.rebalancer.decide(step, self.listing)
        if step.now is not None:
            self._filler.fill_at_quotes(step, step.now, step.now - round(self.costs.quote_max_age_s * 1000))

    def catch_up(self, candles: Candles, step: Step) -> None:
        """Match the resting orders against bars that it was never stepped through.

        `candles` start with the last one that it was. Where they join up with that one, a price that has
        risen far meanwhile is no redenomination. None after a redenomination counts.
        """
        symbol, holding = candles.symbol, self.state.holdings[candles.symbol]
        swaps = redenominations(candles)
        missed = candles[: swaps[0] if len(swaps) else None].between(holding.decided_at)
        is_joined = len(candles) > 0 and candles.open_time[0] < holding.decided_at
        for opened_at, open_price, high, low, close, _ in missed.between(holding.filled_until).rows():
            if not (holding.units or holding.order):
                break
            bar = Prices(symbol, open_price, high, low, close)
            if not is_joined:
                self._filler.close_if_redenominated(step, bar, opened_at)
            self._filler.fill_resting(step, bar, opened_at + self._interval)
            holding.price, holding.filled_until, is_joined = close, opened_at + self._interval, True

    def close_position(self, symbol: str, time: int, reason: str, step: Step) -> None:
        self._filler.close_at_last_price(step, symbol, time, reason)

    def _fill(self, step: Step) -> None:
        if step.now is not None and step.time > self.state.time:  # a bar that has not come by now never will
            self.rebalancer.rest_deferred(step, self.state.holdings.values())
        self._filler.fill_from_bars(step)

    def _close_delisted(self, step: Step) -> None:
        for symbol in sorted(self.listing.delisted):
            holding, time = self.state.holdings[symbol], step.time - self._interval
            if not holding.is_dust:
                self.close_position(symbol, time, "delisted", step)
            elif holding.trip.fills:
                step.round_trips.append(holding.trip.ended(symbol, time, holding.price, "delisted"))
                holding.trip.fills = 0
