"""Sets one standing beside its yardstick: the same coins, held at its own mean net exposure."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from remem.contracts.executor import SinceAStart, Standing
from remem.market.candles import Floats, Ints
from remem.portfolio.broker import one_way_cost_bps
from remem.scoring.curves import Curve
from remem.scoring.intervals import FEWEST_ROWS
from remem.scoring.leads import running_lead
from remem.scoring.skill import verdict_of
from remem.scoring.wording import VERDICT_WORDS
from remem.scoring.yardstick import PriceGrid, yardstick
from remem.settings.trading import BrokerSettings
from remem.times import DAY
from remem_gateway.standings.price_history import PastPrices
from remem_gateway.standings.ranked import SharedResult, StandingLead, is_wiped_out


class OwnResult(NamedTuple):
    """Since a standing's own start."""

    constant_return: float
    lead: StandingLead
    yardstick: Floats
    """Its equity at each of the judge's times: flat before the start, and after a halt or the end."""


@dataclass(frozen=True)
class Judge:
    """Of the books as they stand on one bar, so it keeps what it has worked out. Bills are in dollars.

    Every start, halt and end is among its `times`.
    """

    times: Ints
    interval: int
    prices: PastPrices
    funding: Floats | None
    """None on spot."""
    ticks: Floats
    equity: dict[str, list[float]]
    counts_bills: bool
    """Only if the books are kept in a dollar coin."""
    tried: int
    _costs: dict[str, Floats] = field(default_factory=dict)
    _yardsticks: dict[tuple[object, ...], Floats] = field(default_factory=dict)
    _leads: dict[tuple[str, float | None], StandingLead] = field(default_factory=dict)

    def since_its_start(self, standing: Standing, broker: BrokerSettings, bill: float | None) -> OwnResult:
        rows, cash = self._rows(standing, standing.started_at or 0), float(standing.starting_equity)
        constant = self._yardstick(rows, broker, self._once_invested(standing, rows))
        if (lead := self._leads.get(key := (standing.portfolio, bill))) is None:
            equity = np.append(self.equity[standing.portfolio][rows][:-1], self._closing(standing, rows))
            lead = lead_of(self.times[rows], equity / cash, constant, self._counted(bill) / cash, self.tried)
            self._leads[key] = lead
        drawn = constant[(np.arange(len(self.times)) - rows.start).clip(0, len(constant) - 1)]
        return OwnResult(float(constant[-1] - 1), lead, drawn * cash)

    def since_a_later_start(
        self,
        standing: Standing,
        broker: BrokerSettings,
        bill: float | None,
        time: int,
        then: SinceAStart | None,
    ) -> SharedResult:
        """Its yardstick takes over what it held, so that neither is charged for a purchase of long ago."""
        rows, whole = self._rows(standing, time), standing.mean_exposure
        known = then or SinceAStart(
            equity=self.equity[standing.portfolio][rows.start], exposure=whole, mean_exposure=whole
        )
        to_buy = max(1 - known.exposure / known.mean_exposure, 0) if known.mean_exposure else 0
        constant = float(self._yardstick(rows, broker, known.mean_exposure, to_buy)[-1] - 1)
        net_return = self._closing(standing, rows) / known.equity - 1
        return SharedResult(
            lead=net_return - constant - self._counted(bill) / known.equity,
            net_return=net_return,
            constant_return=constant,
            mean_exposure=known.mean_exposure,
            model_bill=bill,
            is_estimate=then is None,
        )

    def _rows(self, standing: Standing, start: int) -> slice:
        first, last = self.times.searchsorted(
            [start, standing.halted_at or standing.ended_at or self.times[-1]]
        )
        return slice(int(first), int(max(first, last)) + 1)

    def _closing(self, standing: Standing, rows: slice) -> float:
        """After a halt it is that of the next time, so that the halt's sales count. Ruin counts whenever."""
        if is_wiped_out(standing):
            return 0.0
        later = self.equity[standing.portfolio][rows.stop :]
        return later[0] if later else float(standing.equity)

    def _counted(self, bill: float | None) -> float:
        return (bill or 0.0) * self.counts_bills

    def _once_invested(self, standing: Standing, rows: slice) -> float:
        """Its mean exposure without its first bar, on which it was all in cash."""
        times = self.times[rows]
        bars = max((times[-1] - times[0]) / self.interval, len(times) - 1, 1)
        return float(standing.mean_exposure * (1 + 1 / bars))

    def _yardstick(self, rows: slice, broker: BrokerSettings, exposure: float, to_buy: float = 1) -> Floats:
        """It pays for the part `to_buy` of its first holding."""
        times, prices = self.times[rows], self.prices
        if len(times) < 2 or not exposure:
            return np.ones(len(times))
        terms = broker.model_dump_json()
        if terms not in self._costs:
            closes = np.where(prices.closes > 0, prices.closes, np.inf)
            self._costs[terms] = one_way_cost_bps(broker, self.ticks, closes) / 10_000
        if (key := (rows.start, rows.stop, terms, exposure, to_buy)) not in self._yardsticks:
            costs = self._costs[terms][rows].copy()
            costs[0] *= to_buy
            funding = None if self.funding is None else self.funding[rows]
            grid = PriceGrid(times, prices.values[rows], prices.listed[rows], costs, funding)
            with_its_first_time_in_cash = exposure * (1 - 1 / len(times))
            self._yardsticks[key] = yardstick(grid, with_its_first_time_in_cash).equity
        return self._yardsticks[key]


def lead_of(times: Ints, equity: Floats, constant: Floats, bill: float, portfolios: int) -> StandingLead:
    """The curves are in units of the starting equity. More `portfolios` widen the interval."""
    if equity[-1] <= 0:
        return StandingLead(value=0.0 - float(constant[-1]) - bill, verdict="behind", conclusion="wiped out")
    if times[-1] - times[0] < FEWEST_ROWS * DAY:
        return StandingLead(value=float(equity[-1] - constant[-1]) - bill)
    unused = np.zeros(len(times) - 1)
    own, other = (Curve.of(times[1:], DAY, each[1:], unused, unused) for each in (equity, constant))
    value, low, high = running_lead(own.after_bill(bill), other, portfolios)
    if math.isinf(high):  # too few of the days were trading days
        return StandingLead(value=value)
    verdict = verdict_of(low, high)
    return StandingLead(value=value, low=low, high=high, verdict=verdict, conclusion=VERDICT_WORDS[verdict])
