"""What a backtest gives back."""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np
import polars as pl
from pydantic_core import to_jsonable_python

from remem.contracts.executor import OrderStatus
from remem.policy import Policy
from remem.policy.rl.agent import Agent
from remem.portfolio.steps import CLOSED_WITHOUT_A_BAR
from remem.scoring.curves import Curve, Curves
from remem.scoring.rounds import Scorecard
from remem.scoring.yardstick import Yardstick, yardstick
from remem.settings import Settings
from remem.times import interval_name, iso
from remem_lab.backtest import frames, measures, trip_figures
from remem_lab.backtest.run import Run
from remem_lab.backtest.trial import TrialResult
from remem_lab.backtest.yardstick_prices import curve_beside, price_grid
from remem_lab.rl.describing import describe_agent

_TIME = pl.col("time").cast(frames.TIME)
_ACTIONS = ["HOLD", "BUY", "SELL"]
_STATUSES = [None, *get_args(OrderStatus)]


@dataclass(eq=False, repr=False)
class Result:
    """Its public part is `summary`, `warnings`, `debates`, `run_id` and the frames but the exact ones."""

    strategy: str
    params: dict[str, Any]
    run: Run
    simulate_hold: Callable[[], Run]
    settings: Settings
    policy: Policy | None
    warnings: list[str]
    facts: dict[str, Any] = field(default_factory=dict)
    """More keys for the summary, such as a language model's account."""
    run_id: int | None = None
    """Its number among the stored runs."""
    agent: Agent | None = None
    debate_lines: Callable[[], list[str]] = list
    hold_trial: Callable[[], TrialResult | None] = lambda: None

    @cached_property
    def trial(self) -> TrialResult | None:
        return self.hold_trial()

    @property
    def cards(self) -> dict[str, Scorecard]:
        return self.trial.cards if self.trial else {}

    @cached_property
    def hold(self) -> Run:
        return self.simulate_hold()

    @cached_property
    def curve(self) -> Curve:
        return measures.curve_of(self.run)

    @cached_property
    def constant(self) -> Yardstick:
        return self.constant_at(float(self.curve.exposure.mean()))

    @cached_property
    def curves(self) -> Curves:
        return self.curves_beside(self.constant)

    def constant_at(self, exposure: float) -> Yardstick:
        """A constant holding at that exposure, up to the halt if there was one."""
        return yardstick(price_grid(self.run).first(len(self.curve.times)), exposure)

    def curves_beside(self, constant: Yardstick) -> Curves:
        held = measures.curve_of(self.hold, len(self.curve.times))
        return Curves(self.curve, held, curve_beside(self.run, constant))

    @property
    def summary(self) -> dict[str, Any]:
        """What `remem backtest --json` prints."""
        return copy.deepcopy(self._figures | {"warnings": self.warnings} | self.facts)

    @cached_property
    def _figures(self) -> dict[str, Any]:
        run, curves, grid = self.run.up_to(self.run.closing_row), self.curves, self.run.grid
        return {
            "strategy": self.strategy,
            "params": to_jsonable_python(self.params, fallback=repr, inf_nan_mode="strings"),
            "interval": interval_name(grid.interval),
            "from": iso(grid.times[0] - grid.interval),
            "to": iso(grid.times[-1]),
            "halted": measures.halt_of(run),
            **measures.measure(run, curves.own),
            **trip_figures.of_run(self.run),
            "bar_accuracy": measures.bar_accuracy(run),
            "hold": measures.measure(self.hold.up_to(run.bars_traded - 1), curves.hold),
            "constant": measures.measure_yardstick(self.constant, run, curves.constant),
            "by_symbol": measures.by_symbol(run, curves.own),
            "by_month": measures.by_month(*curves),
            "by_exit_reason": trip_figures.by_exit_reason(run),
            **(
                {"by_side": trip_figures.by_side(run), "has_shorted": run.has_shorted}
                if run.is_margin
                else {}
            ),
            "skill": self.trial.as_json() if self.trial else {},
            "assumptions": measures.assumptions(self.settings),
            "model": describe_agent(self.agent)
            if self.agent
            else self.policy and describe_model(self.policy),
        }

    @property
    def debates(self) -> list[dict[str, Any]]:
        """Where a language model spoke: each debate, with its exact prompts and replies."""
        return [*map(json.loads, self.debate_lines())]

    @property
    def equity(self) -> pl.DataFrame:
        """One row for each bar, also after a halt, where the yardstick stands still."""
        bars, cash = len(self.run.grid.times), self.run.starting_cash
        own, held = measures.curve_of(self.run, bars), measures.curve_of(self.hold, bars)
        constant = np.pad(self.constant.equity, (0, bars - len(self.curve.times)), "edge")
        columns = {"equity": own.equity * cash, "hold": held.equity * cash, "exposure": own.exposure}
        columns |= {"constant": constant * cash} | frames.margin_columns(own)
        return pl.DataFrame({"time": own.times, **columns}).with_columns(_TIME)

    @property
    def fills(self) -> pl.DataFrame:
        return self.exact_fills.cast(pl.Schema(frames.FILL_COLUMNS))

    @property
    def exact_fills(self) -> pl.DataFrame:
        """For files: the amounts are text."""
        return frames.exact_fills(self.run.executions)

    @property
    def payments(self) -> pl.DataFrame:
        """Funding, and what insurance made good. An `amount` that was paid is negative. Spot has none."""
        return self.exact_payments.cast(pl.Schema(frames.PAYMENT_COLUMNS))

    @property
    def exact_payments(self) -> pl.DataFrame:
        return frames.exact_payments(self.run.transfers)

    @property
    def round_trips(self) -> pl.DataFrame:
        """The closed ones, in the order in which they closed."""
        return frames.round_trips(self.run.round_trips, self.run.is_margin)

    @property
    def open_trips(self) -> pl.DataFrame:
        """The positions that were left at the end, valued at their last close."""
        return frames.round_trips(self.run.open_trips, self.run.is_margin)

    @property
    def skill(self) -> pl.DataFrame:
        """One row for each entrant of the forecast trial."""
        return frames.skill_frame(self._figures["skill"])

    @property
    def decisions(self) -> pl.DataFrame:
        """One row for each symbol and bar, at the bar's close. Only a filled order is a trade."""
        run, grid = self.run, self.run.grid
        cells = rows, columns = np.nonzero(grid.has_bar)
        weights = measures.fraction_of(run.values()[cells], run.equity()[rows])
        actions, statuses = np.zeros((2, *grid.has_bar.shape), dtype=np.uint8)
        for order, status in zip(run.orders, run.order_statuses(), strict=True):
            if order.reason not in CLOSED_WITHOUT_A_BAR:
                cell = grid.times.searchsorted(order.time), grid.symbols.index(order.symbol)
                actions[cell], statuses[cell] = _ACTIONS.index(order.action), _STATUSES.index(status)
        table = {
            "time": grid.times[rows],
            "symbol": pl.Series(grid.symbols).gather(columns),
            "action": pl.Series(_ACTIONS).gather(actions[cells]),
            "reason": pl.Series(list(run.reason_codes)).gather(run.reasons[cells]),
            "close": grid.closes[cells],
            "prior": pl.Series(run.base_exposures[cells], nan_to_null=True),
            "weight": weights.round(6),
            "target_weight": np.where(np.isnan(run.targets[cells]), weights, run.targets[cells]).round(6),
            "order_status": pl.Series(_STATUSES).gather(statuses[cells]),
        }
        return pl.DataFrame(table).with_columns(_TIME)

    def __repr__(self) -> str:
        own, held, constant = (curve.figures()["net_return"] for curve in self.curves)
        halted = f", halted on {iso(self.run.halted_at)[:10]}" if self.run.halted else ""
        return (
            f"<{self.strategy}{halted}: {own:+.2%} net in {len(self.run.executions):,} fills; "
            f"a constant holding of that size {constant:+.2%}; holding {held:+.2%}>"
        )

    def _repr_html_(self) -> str:
        from remem_lab.reports import backtests, notebook

        return notebook.cell(backtests.in_brief(self.summary, self.curves, self.cards))


def describe_model(policy: Policy) -> dict[str, Any]:
    card = policy.card
    facts = card.model_dump(exclude={"format", "features", "interval", "start", "end", "slow"})
    facts["slow"] = [fit.card.model_dump() | {"cut": iso(fit.card.cut)} for fit in policy.slow.fits]
    return {
        "name": policy.name,
        "interval": interval_name(card.interval),
        "from": iso(card.start),
        "to": iso(card.end),
    } | facts
