"""What a reader of a backtest must be told, lest its figures mislead."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from remem.market.calendar import Calendar
from remem.market.candles import Bools, Candles
from remem.market.daily import redenominations, splits
from remem.market.panel import FEWEST_COINS
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.policy.rl.agent import Agent
from remem.portfolio.caps import Caps
from remem.times import DAY, iso
from remem_lab.backtest.margin_caveats import margin_warnings
from remem_lab.backtest.run import Run
from remem_lab.reports.seriousness import most_serious_first

_ROUNDING = 1e-6
_REMAINDER = 1e-3
"""Of equity. A holding below it is what a sale left over, and no position."""
_MOST_OF_A_KIND = 5


def warnings_on(run: Run, policy: Policy | Agent | None) -> list[str]:
    of_the_data = _holes(run), _splits(run), _redenominations(run), _delistings(run), _early_ends(run)
    return [
        *margin_warnings([run]),
        *(warning for kind in of_the_data for warning in _the_first_few(most_serious_first(kind))),
        *(_model_warnings(policy, run) if policy else ()),
        *limit_warnings(run),
        *_forecast_warnings(run),
    ]


def _forecast_warnings(run: Run) -> Iterator[str]:
    if run.forecasts is None:
        return
    given = [numbers for numbers in run.forecasts.values() if numbers]
    if not given:
        yield (
            f"Its forecast has no score: it answered in no round. A round takes {FEWEST_COINS} coins of one "
            "quote asset, with days of prices around the clock, or weeks of daily bars."
        )
    elif 2 * (tied := sum(len({*numbers.values()}) == 1 for numbers in given)) > len(given):
        yield (
            f"{tied:,} of its {len(given):,} forecasts give one number to all that they name, and so score "
            "0: coins that are left out tie with them. Give the other coins a lower number."
        )


def _the_first_few(warnings: list[str]) -> list[str]:
    if (more := len(warnings) - _MOST_OF_A_KIND) < 2:
        return warnings
    symbols = ", ".join(dict.fromkeys(warning.split()[0] for warning in warnings[_MOST_OF_A_KIND:]))
    return [
        *warnings[: _MOST_OF_A_KIND - 1],
        f"{warnings[_MOST_OF_A_KIND - 1]} Likewise {more} more: {symbols}.",
    ]


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _splits(run: Run) -> Iterator[str]:
    for candles in run.grid.tested:
        for row in splits(candles)[:3]:
            yield (
                f"{candles.symbol} opens {candles.open[row] / candles.close[row - 1] - 1:+.0%} from its last "
                f"close in the bar of {iso(candles.open_time[row])}. "
                "If that is a split, it is counted as a real gain or loss: use prices adjusted for splits."
            )


def _tested_with_holes(run: Run) -> Iterator[tuple[Candles, Bools]]:
    """Each symbol's tested bars, and whether a hole follows each. Earlier bars show its calendar too."""
    for whole, tested in zip(run.grid.market, run.grid.tested, strict=True):
        yield tested, Calendar(whole.open_time, whole.interval).holes[len(whole) - len(tested) :]


def _holes(run: Run) -> Iterator[str]:
    is_held = cache(lambda: np.abs(run.values()) > _REMAINDER * run.equity()[:, None])
    for column, (candles, is_hole) in enumerate(_tested_with_holes(run)):
        gaps = np.diff(candles.open_time)
        if (holes := np.flatnonzero(is_hole)).size:
            worst, long_ends = holes[gaps[holes].argmax()], candles.open_time[holes[gaps[holes] > DAY] + 1]
            rows = run.grid.times.searchsorted(long_ends, "right") - 1
            was_held = rows.size and is_held()[rows, column].any()
            carried = " A position was carried through a hole of over a day, unwatched." if was_held else ""
            yield (
                f"{candles.symbol} has {holes.size} hole{'s' * (holes.size > 1)} in the test period, "
                f"the longest from {iso(candles.known_at[worst])} "
                f"to {iso(candles.open_time[worst + 1])}.{carried}"
            )


def _redenominations(run: Run) -> Iterator[str]:
    unreal = "loss, or if short a gain," if run.is_margin else "loss"
    for candles, is_hole in _tested_with_holes(run):
        for row in redenominations(candles):
            ratio = candles.open[row] / candles.close[row - 1]
            gap, cause = ("hole", "redenomination") if is_hole[row - 1] else ("closure", "split")
            handling = (
                f"{ratio:,.0f} times its last price, as after a {cause} or a reused ticker. "
                f"That is not counted as a gain: a position is closed at the last price before the {gap}."
                if ratio > 1
                else f"1/{1 / ratio:,.0f} of its last price. If that is a {cause}, a position held "
                f"across it shows a {unreal} that is not real: use adjusted prices."
            )
            yield f"{candles.symbol} comes back from a {gap} on {iso(candles.open_time[row])} at {handling}"


def _delistings(run: Run) -> Iterator[str]:
    risk = (
        "The exchange's settlement might have been worse"
        if run.is_margin
        else "A real holder might have got less"
    )
    for order in run.orders:
        if order.reason == "delisted":
            yield (
                f"{order.symbol} had no bars for a week while others traded, so on {iso(order.time)} its "
                f"position was closed at its last price. {risk}."
            )


def _early_ends(run: Run) -> Iterator[str]:
    """Warn of symbols whose bars end early, unless `_delistings` has warned of them."""
    closed = {order.symbol for order in run.orders if order.reason == "delisted"}
    longest_gap = Timescale(run.grid.interval).longest_gap
    for candles, is_delisted in zip(run.grid.market, run.listings.delisted[-1], strict=True):
        last = int(candles.open_time[-1]) + candles.interval
        ended = is_delisted or run.grid.times[-1] - last > max(longest_gap, DAY)
        if ended and candles.symbol not in closed and last >= run.grid.times[0]:
            fate = "It counts as delisted." if is_delisted else "A position stays at its last price."
            yield f"{candles.symbol} has no bars after {iso(last)}, though others go on. {fate}"


def limit_warnings(run: Run) -> list[str]:
    """Warn of each limit that cut or delayed a trade that the strategy wanted."""
    return [*_caps(run), *_loss_limits(run), *_minimum_order(run), *_flips_cut_short(run)]


def _caps(run: Run) -> Iterator[str]:
    caps, sizes = Caps.of(run.rules.risk, run.rules.broker), np.abs(np.nan_to_num(run.wanted))
    for key, cap, asked in (
        ("max_symbol_exposure", caps.symbol, sizes.max(axis=1)),
        ("max_total_exposure", caps.total, np.minimum(sizes, caps.symbol).sum(axis=1)),
    ):
        if (cut := asked > cap + _ROUNDING).any():
            yield (
                f"risk.{key} cut the strategy's target to {cap:.0%} of equity, first at "
                f"{iso(run.grid.times[cut.argmax()])}. It asked for up to {asked.max():.0%}. "
                "Raise that limit to test it as it is written."
            )
    if trims := run.count("over_limit"):
        yield (
            f"A position that had grown past a cap was trimmed {_times(trims)} "
            "(risk.max_symbol_exposure, risk.max_total_exposure)."
        )


def _minimum_order(run: Run) -> Iterator[str]:
    if run.too_small:
        funds = "margin" if run.is_margin else "cash"
        yield (
            f"A position was not opened {_times(run.too_small)}, since its order or the free {funds} was "
            "below the exchange's minimum, such as 5 USDT. Ask for more, or raise --cash."
        )


def _flips_cut_short(run: Run) -> Iterator[str]:
    if count := run.count("close_only"):
        yield f"A flip only closed its position {_times(count)}: a limit or the margin barred the new one."


def _loss_limits(run: Run) -> Iterator[str]:
    limits = run.rules.risk
    closed, an_entry, an_exit = (
        ("closed", "an entry", "an exit") if run.is_margin else ("sold", "a purchase", "a sale")
    )
    if stops := run.sales_for("stop_loss"):
        yield (
            f"The stop-loss of {limits.stop_loss:.0%} {closed} a position {_times(stops)}, whatever the "
            "strategy wanted. risk.stop_loss = 0 turns it off."
        )
    for reason, limit, keys in (
        (
            "daily_loss",
            f"The daily loss limit of {limits.daily_loss:.0%} put off {an_entry}",
            "risk.daily_loss",
        ),
        ("cooldown", f"The wait after {an_exit} or a stop put off {an_entry}", "risk.cooldown_minutes"),
        ("min_hold", f"The minimum hold put off {an_exit}", "risk.min_hold_minutes"),
    ):
        if count := run.count(reason):
            yield f"{limit} {_times(count)} ({keys})."
    if run.halted and not run.is_wiped_out:
        yield (
            f"Trading halted, and nobody clears a halt in a backtest. {run.halted} "
            "risk.max_drawdown = 0 turns the halt off."
        )


def _model_warnings(policy: Policy | Agent, run: Run) -> Iterator[str]:
    card, times = policy.card, run.grid.times
    if card.end > times[0] - card.interval:
        relation = (
            "overlaps the model's training" if card.start < times[-1] else "is earlier than the training"
        )
        yield (
            f"The test period {relation} ({iso(card.start)} to {iso(card.end)}), so the result is flattered. "
            f"Test with --from {iso(card.end)}, or train with an earlier --to."
        )
