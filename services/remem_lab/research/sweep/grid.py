"""The configurations of a sweep."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

from remem.errors import UserError
from remem.settings.passwords import hide_secret_parameters
from remem_lab.backtest.backtesting import Backtest

MOST_CONFIGURATIONS = 10_000


class Grid:
    """Every combination of some values. A key with a dot is a setting, and one without is a parameter."""

    def __init__(self, base: Backtest, values: Mapping[str, Iterable[object]]) -> None:
        """Each configuration is checked here, so that a mistake shows before the work begins."""
        tried = {key: _distinct(key, given) for key, given in values.items()}
        if not tried:
            raise UserError("A sweep needs values to try. Give some, such as --grid days=10,20,40.")
        if (count := math.prod(map(len, tried.values()))) > MOST_CONFIGURATIONS:
            raise UserError(
                f"The grid has {count:,} configurations, and a sweep takes at most {MOST_CONFIGURATIONS:,}. "
                "Give fewer values."
            )
        choices = [dict(zip(tried, each, strict=True)) for each in product(*tried.values())]
        base = replace(base, strategy=base.source or base.strategy)  # a file is read once, and can be sent
        self.plans = [_checked(base, choice) for choice in choices]
        self.values, self.choices = hide_secret_parameters(tried), [*map(hide_secret_parameters, choices)]

    @property
    def base(self) -> Backtest:
        """The first configuration. The others differ from it only in the grid's keys."""
        return self.plans[0]


def _distinct(key: str, given: Iterable[object]) -> list[object]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise UserError(f"The grid's {key} is {given!r}. Give a list of values to try.")
    values: list[object] = []
    for each in given:
        value = each.item() if hasattr(each, "item") else each  # as numpy's ranges give them
        if value not in values:
            values.append(value)
        if len(values) > MOST_CONFIGURATIONS:
            break
    if not values:
        raise UserError(f"The grid has no value for {key}. Give some, such as {key}=10,20,40.")
    return values


def _checked(base: Backtest, choice: Mapping[str, object]) -> Backtest:
    plan = base.changed(choice)
    plan.built  # noqa: B018
    return plan
