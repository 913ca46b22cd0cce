"""What a reader of a backtest on perpetuals must be told: funding that was assumed, and liquidations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from remem.market.funding import BASE_RATE, Funding
from remem.text import first_few
from remem.times import iso
from remem_lab.backtest.run import Run

_MOST_NAMED = 3


def margin_warnings(runs: Sequence[Run]) -> list[str]:
    """Of one run, or of the parts of a fold together. Spot has none."""
    return [*_liquidations(runs), *_assumed_funding(runs)] if runs[0].is_margin else []


def _liquidations(runs: Sequence[Run]) -> Iterator[str]:
    if not (times := [time for run in runs for time in run.liquidated_at]):
        return
    when = f"in the bar from {iso(times[0])}"
    when = when if len(times) == 1 else f"{len(times):,} times, first {when}"
    insured = sum(each.amount for run in runs for each in run.transfers if each.kind == "insurance")
    deficit = f" It was left owing {insured:,.2f}, which is not counted as a loss." if insured else ""
    yield (
        f"The account was liquidated {when}: its equity fell to the maintenance margin, and every position "
        f"was closed.{deficit} Hold less, or set a stop."
    )


def _assumed_funding(runs: Sequence[Run]) -> Iterator[str]:
    """Each settlement counts by the size of the position that it was charged on."""
    assumed, total = defaultdict[str, float](float), 0.0
    for run in runs:
        for symbol, payments in run.funding_by_symbol().items():
            sizes = np.array([abs(float(each.quantity * each.mark)) for each in payments])
            recorded = run.recorded_funding.get(symbol) or Funding.from_rows(symbol)
            assumed[symbol] += sizes[~np.isin([each.time for each in payments], recorded.times)].sum()
            total += sizes.sum()
    if not (symbols := sorted(filter(assumed.get, assumed), key=lambda symbol: -assumed[symbol])):
        return
    share = sum(assumed.values()) / total
    part = "all" if share > 1 - 1e-6 else "under 1%" if share < 0.01 else f"{min(share, 0.99):.0%}"
    bias = (
        "That flatters shorts, which always earn it, though they often pay."
        if any(run.has_shorted for run in runs)
        else "Longs pay far more in a rising market."
    )
    yield (
        f"The base rate of {BASE_RATE:.2%} in 8 hours was assumed for {part} of the funding, by the size of "
        f"the positions, for lack of records of {first_few(symbols, _MOST_NAMED)}. {bias} "
        "Give the real rates with --funding."
    )
