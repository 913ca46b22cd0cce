"""The figures of a run's round trips. Those still open are counted apart, with what they stand at."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from remem.contracts.executor import RoundTrip
from remem.times import HOUR
from remem_lab.backtest.run import Run

_BY_REASON = ("round_trips", "win_rate", "mean_trip_return", "mean_trip_hours")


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
    return {
        reason: {key: value for key, value in _of_closed(trips).items() if key in _BY_REASON}
        | {"net_return": sum(trip.profit for trip in trips) / run.starting_cash}
        for reason, trips in sorted(groups.items(), key=lambda group: -len(group[1]))
    }


def _profits_so_far(run: Run, trips: Sequence[RoundTrip]) -> list[float]:
    """Of positions that a halt could not sell at once, at the last close that counts."""
    fills, profits = run.fills_by_symbol(), []
    for trip in trips:
        close = float(run.grid.closes[run.closing_row, run.grid.symbols.index(trip.symbol)])
        if changes := [each.changes for each in fills[trip.symbol] if each.time >= trip.opened]:
            profits.append(sum(float(coins) * close + float(cash) for coins, cash in changes))
    return profits
