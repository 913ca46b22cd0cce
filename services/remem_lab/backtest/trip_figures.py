"""The figures of a run's round trips. Those still open are counted apart, with what they stand at."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from remem.contracts.executor import RoundTrip
from remem.times import HOUR
from remem_lab.backtest.run import Run

_OF_A_GROUP = ("round_trips", "win_rate", "mean_trip_return", "mean_trip_hours")


def _of_closed(trips: Sequence[RoundTrip]) -> dict[str, Any]:
    returns, profits = [trip.net_return for trip in trips], [trip.profit for trip in trips]
    gains, losses = [each for each in profits if each > 0], [-each for each in profits if each < 0]
    count, hours = len(trips), sum(trip.closed - trip.opened for trip in trips) / HOUR
    return {
        "round_trips": count,
        "win_rate": len(gains) / count if count else None,
        "profit_factor": sum(gains) / sum(losses) if losses else None,
        "mean_trip_return": sum(returns) / count if count else None,
        "best_trip_return": max(returns, default=None),
        "worst_trip_return": min(returns, default=None),
        "mean_trip_hours": hours / count if count else None,
    }


NOT_MEASURED = dict.fromkeys([*_of_closed([]), "open_trips", "open_trips_return"])
"""For the yardstick and for holding, which never choose to close a position."""


def of_run(run: Run) -> dict[str, Any]:
    """Up to its halt, if it had one."""
    counted = run.up_to(run.closing_row) if run.halted else run
    unfinished = [*run.round_trips[len(counted.round_trips) :], *run.open_trips]
    profits = _profits_so_far(counted, unfinished) if run.halted else [trip.profit for trip in unfinished]
    return _of_closed(counted.round_trips) | {
        "open_trips": len(profits),
        "open_trips_return": sum(profits) / run.starting_cash,
    }


def by_exit_reason(run: Run) -> dict[str, dict[str, Any]]:
    """The commonest first. Each `net_return` is a fraction of starting equity."""
    groups = defaultdict[str, list[RoundTrip]](list)
    for trip in run.round_trips:
        groups[trip.exit_reason].append(trip)
    commonest = sorted(groups.items(), key=lambda group: -len(group[1]))
    return {reason: _of_a_group(trips, run) for reason, trips in commonest}


def by_side(run: Run) -> dict[str, dict[str, Any]]:
    """Of the closed ones. `net_return` and `funding` are fractions of starting equity."""
    sides = {side: [trip for trip in run.round_trips if trip.side == side] for side in ("long", "short")}
    return {
        side: _of_a_group(trips, run) | {"funding": sum(trip.funding for trip in trips) / run.starting_cash}
        for side, trips in sides.items()
    }


def _of_a_group(trips: Sequence[RoundTrip], run: Run) -> dict[str, Any]:
    figures = {key: value for key, value in _of_closed(trips).items() if key in _OF_A_GROUP}
    return figures | {"net_return": sum(trip.profit for trip in trips) / run.starting_cash}


def _profits_so_far(run: Run, trips: Sequence[RoundTrip]) -> list[float]:
    """Of positions that a halt could not close at once, at the last close that counts."""
    fills, payments, profits = run.fills_by_symbol(), run.funding_by_symbol(), []
    for trip in trips:
        close = float(run.grid.closes[run.closing_row, run.grid.symbols.index(trip.symbol)])
        if own := [each for each in fills[trip.symbol] if each.time >= trip.opened]:
            gains = [float(coins) * close + float(cash) for coins, cash in (each.changes for each in own)]
            if run.is_margin:  # the fill that opened it may have been a flip, and closed another first
                gains[0] *= own[0].units_after / float(own[0].changes[0])
            funding = sum(each.amount for each in payments.get(trip.symbol, ()) if each.time > trip.opened)
            profits.append(sum(gains) + float(funding))
    return profits
