"""One portfolio's books through a bar: orders fill or expire, holdings are valued, and new orders follow."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from remem.market.candles import Candles
from remem.market.daily import redenominations
from remem.market.funding import Funding
from remem.market.timescale import Timescale
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.caps import Caps
from remem.portfolio.filling import Filler
from remem.portfolio.margin import CrossMargin
from remem.portfolio.margin_broker import MarginBroker
from remem.portfolio.margin_filling import MarginFiller
from remem.portfolio.rebalancing import Rebalancer
from remem.portfolio.spot_broker import SpotBroker
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Priced, Prices, Step
from remem.settings.trading import BrokerSettings, RiskSettings


class Account:
    def __init__(
        self,
        state: PortfolioState,
        costs: BrokerSettings,
        limits: RiskSettings,
        timescale: Timescale,
        funding: Callable[[str], Funding] = Funding.from_rows,
    ) -> None:
        """It trades nothing until it is given a listing to `follow`. `funding` gives what is known so far."""
        self.state, self.costs, self.limits, self.funding = state, costs, limits, funding
        self.broker: Broker
        self.margin: CrossMargin | None = None
        self._filler: Filler
        if state.is_margin:
            self.broker = broker = MarginBroker(state, costs)
            self.margin, self._filler = broker.margin, MarginFiller(state, broker, limits, timescale, funding)
        else:
            self.broker = SpotBroker(state, costs)
            self._filler = Filler(state, self.broker, limits, timescale)
        self.listing, self.caps = Listing({}, frozenset()), Caps.of(limits, costs)
        self.rebalancer = Rebalancer(state, self.broker, limits, costs)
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
        joined = {symbol for symbol, each in holdings.items() if each.seen_until >= time - self._interval}
        step = Step(time, [bar for bar in bars if bar.symbol in joined], now, self.limits.is_late(time, now))
        self._fill(step)
        for bar in step.bars:
            holdings[bar.symbol].filled_until = time
        return step

    def trade(self, step: Step, weights: Mapping[str, float] | None) -> None:
        """Order what a strategy's answer and the limits call for. None starts no new trade."""
        if self.state.is_wiped_out:
            return
        if weights is not None:
            self.rebalancer.take(weights, step.weights)
        if not step.late:
            step.decisions += self.rebalancer.decide(step, self.listing)
        if step.now is not None:
            self._filler.fill_at_quotes(step, step.now, step.now - round(self.costs.quote_max_age_s * 1000))

    def catch_up(self, missed: Sequence[Candles], step: Step) -> None:
        """Take the positions and the resting orders through bars that it was never stepped through.

        Each symbol's start with the last one that it was. Where they join up with that one, a price that has
        moved far meanwhile is no redenomination. None after a redenomination counts.
        """
        holdings = self.state.holdings
        missed = [each for each in missed if holdings[each.symbol].units or holdings[each.symbol].order]
        apart = {c.symbol for c in missed if len(c) and c.open_time[0] >= holdings[c.symbol].decided_at}
        by_time = heapq.merge(*map(self._unseen, missed), key=itemgetter(0))
        for opened_at, rows in groupby(by_time, key=itemgetter(0)):
            bars = [bar for _, bar in rows if holdings[bar.symbol].units or holdings[bar.symbol].order]
            for bar in bars:
                if bar.symbol in apart:
                    apart.remove(bar.symbol)
                    self._filler.close_if_redenominated(step, bar, opened_at)
            self._filler.fill_within(step, bars, opened_at + self._interval)
            for bar in bars:
                holding = holdings[bar.symbol]
                holding.price, holding.filled_until = bar.close, opened_at + self._interval

    def close_position(self, symbol: str, time: int, reason: str, step: Step) -> None:
        self._filler.close_at_last_price(step, symbol, time, reason)
        self._filler.require_margin(step, time)

    def _unseen(self, candles: Candles) -> Iterator[tuple[int, Prices]]:
        swaps, since = redenominations(candles), self.state.holdings[candles.symbol].seen_until
        rows = candles[: swaps[0] if len(swaps) else None].between(since).rows()
        return (
            (at, Prices(candles.symbol, first, high, low, last)) for at, first, high, low, last, _ in rows
        )

    def _fill(self, step: Step) -> None:
        if step.now is not None and step.time > self.state.time:  # a bar that has not come by now never will
            self.rebalancer.rest_deferred(step, self.state.holdings.values())
        self._filler.fill_from_bars(step)

    def _close_delisted(self, step: Step) -> None:
        for symbol in sorted(self.listing.delisted):
            holding = self.state.holdings[symbol]
            time = max(step.time - self._interval, holding.decided_at + 1)
            if not holding.is_dust:
                self._filler.close_at_last_price(step, symbol, time, "delisted")
            elif holding.trip.fills:
                step.round_trips.append(holding.trip.ended(symbol, time, holding.price, "delisted"))
                holding.trip.fills = 0
