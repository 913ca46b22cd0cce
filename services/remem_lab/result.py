"""What a backtest gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from remem.money import plain
from remem.policy import Policy
from remem.settings import Settings
from remem.times import interval_name, iso
from remem_lab import measures
from remem_lab.measures import Curve
from remem_lab.trading import Run

_TIME = pl.col("time").cast(pl.Datetime("ms", "UTC"))


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Its public part is `summary`, `warnings`, `equity`, `fills` and `decisions`."""

    strategy: str
    run: Run
    hold: Run
    settings: Settings
    policy: Policy | None
    warnings: list[str]

    @cached_property
    def curves(self) -> tuple[Curve, Curve]:
        return Curve.of(self.run), Curve.of(self.hold)

    @property
    def summary(self) -> dict[str, Any]:
        """What `remem backtest --json` prints."""
        run, (curve, held) = self.run, self.curves
        interval = run.legs[0].candles.interval
        return {
            "strategy": self.strategy,
            "interval": interval_name(interval),
            "from": iso(run.times[0] - interval),
            "to": iso(run.times[-1]),
            **measures.measure(run, curve),
            "hold": measures.measure(self.hold, held),
            "by_symbol": measures.by_symbol(run, curve),
            "by_month": measures.by_month(curve, held),
            "assumptions": self.settings.broker.model_dump(mode="json", exclude={"quote_max_age_s"}),
            "model": self.policy and describe_model(self.policy),
            "warnings": self.warnings,
        }

    @property
    def equity(self) -> pl.DataFrame:
        curve, held = self.curves
        cash = self.run.starting_cash
        columns = {"equity": curve.equity * cash, "hold": held.equity * cash, "exposure": curve.exposure}
        return pl.DataFrame({"time": curve.times, **columns}).with_columns(_TIME)

    @property
    def fills(self) -> pl.DataFrame:
        """Amounts are exact, as text."""
        amounts = ("quantity", "price", "fee", "cost", "realised")
        rows = [
            (
                each.time,
                each.symbol,
                each.side,
                *(plain(getattr(each, name)) for name in amounts),
                each.fee_asset,
            )
            for each in self.run.executions
        ]
        schema = {"time": pl.Int64} | dict.fromkeys(("symbol", "side", *amounts, "fee_asset"), pl.String)
        return pl.DataFrame(rows, schema, orient="row").with_columns(_TIME)

    @property
    def decisions(self) -> pl.DataFrame:
        """One row for each symbol and bar, at the bar's close."""
        run, frames = self.run, []
        for leg in run.legs:
            symbol, times = leg.candles.symbol, leg.candles.known_at
            actions = [run.orders.get((time, symbol), "HOLD") for time in times.tolist()]
            reasons = run.reasons.get(symbol) or ["in_band" if a == "HOLD" else "rebalance" for a in actions]
            columns = {"time": times, "symbol": [symbol] * len(times), "action": actions, "reason": reasons}
            wanted = pl.Series(leg.signals[:, 0], nan_to_null=True)
            frames.append(pl.DataFrame(columns | {"close": leg.candles.close, "prior": wanted}))
        return pl.concat(frames).sort("time", "symbol").with_columns(_TIME)

    def __repr__(self) -> str:
        own, held = (curve.figures()["net_return"] for curve in self.curves)
        return f"<{self.strategy}: {own:+.2%} net in {len(self.run.executions):,} fills; holding {held:+.2%}>"


def describe_model(policy: Policy) -> dict[str, Any]:
    card = policy.card
    facts = card.model_dump(exclude={"format", "features", "interval", "start", "end"})
    return {
        "name": policy.name,
        "interval": interval_name(card.interval),
        "from": iso(card.start),
        "to": iso(card.end),
    } | facts
