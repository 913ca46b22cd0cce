"""The simulated exchange: its candles, its clock, and what of the candles that clock lets be seen."""

import asyncio
import hashlib
import time
from collections.abc import Iterable
from typing import Any

from remem.contracts.feed import Instrument
from remem.market.candles import COLUMNS, Candles, Row
from remem.market.daily import daily_bars
from remem.market.funding import Funding
from remem.market.instruments import InstrumentHistory
from remem.market.panel import PanelScale
from remem.times import DAY, NEVER
from remem_simulator import wire
from remem_simulator.faults import Faults
from remem_simulator.scenario import Scenario

_WITHOUT_KLINES = ("BREAK", "CANCEL_ONLY")
_PACE_SLACK_S = 0.05


class SimulatedExchange:
    def __init__(self, scenario: Scenario, speed: float | None, lockstep: bool) -> None:
        self._scenario = scenario
        self.speed, self.lockstep, self.interval = speed, lockstep, scenario.interval
        self._rules = {candles.symbol: InstrumentHistory(candles) for candles in scenario.market}
        self.daily = daily_bars(scenario.market, scenario.history)
        self.panel = {c.symbol: c for c in (*scenario.market, *scenario.whole, *scenario.planted)}
        self.is_futures, self.funding = scenario.funding is not None, _charged_funding(scenario)
        self._set(scenario.live_from)
        self._next_bar_due = 0.0
        self.faults, self._quiet_since = Faults(), 0
        self.description: dict[str, Any] = {
            "source": scenario.source,
            "digests": {c.symbol: _digest(c.between(end=scenario.live_from)) for c in scenario.market},
            "daily_digests": {
                c.symbol: _digest(closed(c, 0, scenario.live_from)) for c in self.daily.values()
            },
            "funding_digests": {
                symbol: _funding_digest(each, scenario.live_from) for symbol, each in self.funding.items()
            },
            "reference": [symbol for symbol in self.daily if symbol not in self._rules],
            "panel": list(self.panel),
            "interval": self.interval,
            "start": min(int(candles.open_time[0]) for candles in scenario.market),
            "live_from": scenario.live_from,
            "end": max(int(candles.known_at[-1]) for candles in scenario.market),
            "speed": speed,
            "lockstep": lockstep,
            "trial_head_start": scenario.trial_head_start,
        }
        self.inject(self.faults)

    def inject(self, faults: Faults) -> None:
        if faults.quiet_symbol != self.faults.quiet_symbol:
            self._quiet_since = self.now()
        self.faults = faults
        self.symbols = [symbol for symbol in self._rules if symbol != faults.delisted]
        self.candles = {candles.symbol: self._with_faults(candles) for candles in self._scenario.market}
        self._panel_bars: dict[str, Candles] = {}
        planted = (candles.symbol for candles in self._scenario.planted)
        self.description["planted"] = [*filter(self.streams_klines, planted)]

    def panel_bars(self, symbol: str) -> Candles:
        if symbol not in self._panel_bars:
            bar = PanelScale(self.interval).bar
            self._panel_bars[symbol] = self._with_faults(self.panel[symbol]).resampled(bar)
        return self._panel_bars[symbol]

    def now(self) -> int:
        if self.lockstep or self.speed is None:
            return self._time
        return self._time + int((time.monotonic() - self._since) * 1000 * self.speed)

    def jump(self, ms: int) -> None:
        self._set(self.now() + ms)

    def resume(self, at: int) -> None:
        """A free-running clock never goes back. A lockstep one goes wherever its client is."""
        self._set(max(at, self._scenario.live_from if self.lockstep else self.now()))

    async def step(self, after: int, symbols: Iterable[str]) -> int | None:
        """Move to the first close of `symbols` after `after`, no faster than the speed allows."""
        opens = (self.candles[symbol].open_time for symbol in symbols)
        following = [times[times.searchsorted(after - self.interval, "right") :] for times in opens]
        first = min((int(times[0]) for times in following if len(times)), default=None)
        if first is None:
            return None
        if self.speed:
            await asyncio.sleep(self._next_bar_due - time.monotonic())
            on_time = max(self._next_bar_due, time.monotonic() - _PACE_SLACK_S)
            self._next_bar_due = on_time + self.interval / 1000 / self.speed
        self._set(first + self.interval)
        return self._time

    def instrument(self, symbol: str, now: int) -> Instrument:
        """The rules of the last bar to have closed, as a backtest infers them."""
        return self._rules[symbol].at(now - self.interval)

    def listing(self, symbol: str) -> wire.Json:
        entry = wire.contract_entry if self.is_futures else wire.symbol_entry
        return entry(self.instrument(symbol, self.now()), self.status(symbol), self.faults)

    def rules_changed(self, symbol: str, after: int, until: int) -> bool:
        """Whether a bar that closed after `after` and by `until` brought other rules."""
        opens = (after - self.interval, until - self.interval)
        before, since = self._rules[symbol].changes.searchsorted(opens, "right")
        return bool(since > before)

    def status(self, symbol: str) -> str:
        is_delivered = self.now() >= self.faults.delivery.get(symbol, NEVER)
        return self.faults.status.get(symbol, "SETTLING" if is_delivered else "TRADING")

    def streams_klines(self, symbol: str) -> bool:
        return self.status(symbol) not in _WITHOUT_KLINES and symbol != self.faults.delisted

    def last_day(self, symbol: str) -> Candles:
        now = self.now()
        return closed(self.candles[symbol], now - DAY, now)

    def _with_faults(self, candles: Candles) -> Candles:
        shown = self.faults.applied_to(candles)
        return closed(shown, 0, self._quiet_since) if candles.symbol == self.faults.quiet_symbol else shown

    def _set(self, market_time: int) -> None:
        self._time, self._since = market_time, time.monotonic()


def closed(candles: Candles, after: int, until: int) -> Candles:
    """The candles that closed after `after` and by `until`."""
    return candles.between(after - candles.interval + 1, until - candles.interval + 1)


def open_row(candles: Candles, now: int) -> Row | None:
    """The candle in progress. It shows its open alone, since anything more would tell the future."""
    current = candles.between(now - candles.interval + 1, now + 1)
    if not len(current):
        return None
    price = float(current.open[0])
    return int(current.open_time[0]), price, price, price, price, 0.0


def _digest(history: Candles) -> str:
    digest = hashlib.blake2b(digest_size=6)
    for name in COLUMNS:
        digest.update(getattr(history, name).tobytes())
    return digest.hexdigest()


def _funding_digest(funding: Funding, until: int) -> str:
    return hashlib.blake2b(repr(funding.between(0, until)).encode(), digest_size=6).hexdigest()


def _charged_funding(scenario: Scenario) -> dict[str, Funding]:
    """What a backtest of the same candles charges."""
    market = [] if scenario.funding is None else scenario.market
    return {each.symbol: scenario.recorded_funding(each.symbol).completed_by(each) for each in market}
