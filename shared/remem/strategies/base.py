"""What every strategy is: parameters, a pace, and an answer."""

import inspect
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, ClassVar, Self, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from remem.contracts.trial import Stream
from remem.errors import UserError
from remem.portfolio.targets import Target
from remem.settings import Settings
from remem.settings.passwords import hide_secret_parameters, secret_parameters
from remem.strategies.answers import Asker, Targets
from remem.strategies.asking import AskingRunner
from remem.strategies.context import StrategyContext, TradingRules
from remem.strategies.data import MarketData
from remem.strategies.forecasting import takes_the_market
from remem.strategies.imports import OwnModules
from remem.strategies.kept_state import KeptState, copies_of
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.runner import Runner
from remem.strategies.traits import AgentRecipe, Traits
from remem.strategies.views import Market
from remem.times import parse_interval

Answer = Mapping[str, float | Target] | Targets | None


class Strategy:
    """Says what it wants to hold, and that is traded, within the limits that its user has set.

    Annotated class attributes are its parameters. What it assigns to `self` is kept.
    """

    every: str | None = None
    """It is asked on the first bar, and then at each such UTC boundary. None: on every bar."""

    _traits: ClassVar[Traits] = Traits(may_read_memory=True, may_hang=True)
    _modules: ClassVar[OwnModules | None] = None
    """What a strategy from a user's file has imported from beside it."""

    def __init__(self, **parameters: object) -> None:
        self._set(parameters)

    def targets(self, market: Market, portfolio: Portfolio) -> Answer:
        """Fractions of equity by symbol. One that is left out is closed. None starts no new trade."""
        if makes_forecasts(self):
            return None
        wanted = "targets(self, market, portfolio)" + " or forecast(self, market)" * _has_own_forecast(self)
        raise NotImplementedError(f"{type(self).__name__} needs a method {wanted}")

    def forecast(self, market: Market) -> Mapping[str, float] | None:
        """To enter the forecast trial: a number for each coin of `market.panel`, highest for the best."""
        return None

    def _set(self, parameters: Mapping[str, object]) -> Self:
        kinds = parameter_types(type(self))
        for name, value in parameters.items():
            if name not in kinds:
                raise UserError(
                    f"{type(self).__name__} has no parameter {name!r}. It has {', '.join(kinds)}. "
                    "A parameter is a class attribute with a type, such as `days: int = 30`."
                )
            setattr(self, name, _converted(value, kinds[name], f"{type(self).__name__}.{name}"))
        return self

    def _check(self) -> None:
        """Raises `UserError` if its parameters do not fit together."""

    def _runner(self, context: StrategyContext) -> Runner:
        return AskingRunner(context, self._period(), asker_of(self), kept_state_of(self))

    def _period(self) -> int:
        """How often the engine asks it, in milliseconds. 0 is on every bar."""
        return period_of(self.every)

    def _agent_recipe(self, settings: Settings) -> AgentRecipe | None:
        return None

    def _warnings(self, data: MarketData, first: int, last: int) -> Iterator[str]:
        """What kept it from trading as it should between those times."""
        if _has_own_forecast(self) and not makes_forecasts(self) and data.round_times():
            yield "Its forecast is not in the forecast trial. To enter, write it as forecast(self, market)."

    def _hidden_streams(self) -> frozenset[Stream] | None:
        return None


def traits_of(strategy: Strategy) -> Traits:
    return strategy._traits


def makes_forecasts(strategy: Strategy) -> bool:
    return _has_own_forecast(strategy) and takes_the_market(strategy.forecast)


def _has_own_forecast(strategy: Strategy) -> bool:
    """A property or a parameter of that name is not one, and is not evaluated."""
    found = inspect.getattr_static(strategy, "forecast")
    return found is not Strategy.forecast and (callable(found) or isinstance(found, classmethod))


def hidden_streams(strategy: Strategy) -> frozenset[Stream] | None:
    """What it hides from the trial's network. None if it has no use for that network."""
    return strategy._hidden_streams()


def asker_of(strategy: Strategy) -> Asker:
    forecast = strategy.forecast if makes_forecasts(strategy) else None
    return Asker(strategy.targets, forecast, type(strategy).__name__, secrets_of(strategy))


def kept_state_of(strategy: Strategy) -> KeptState:
    return KeptState(strategy, parameter_types(type(strategy)))


def own_imports(strategy: Strategy) -> AbstractContextManager[None]:
    """Ask a strategy within this, as it may import a module at any time."""
    return strategy._modules.in_use() if strategy._modules else nullcontext()


def module_digests(strategy: Strategy) -> dict[str, str]:
    """By name, for each module that it has imported from beside its file so far."""
    return dict(sorted(strategy._modules.digests.items())) if strategy._modules else {}


def rules_for(strategy: Strategy, settings: Settings, own_limits: Collection[str] = ()) -> TradingRules:
    return strategy._traits.rules(settings, own_limits)


def parameter_types(kind: type) -> Mapping[str, Any]:
    return _annotated_attributes(kind)


@lru_cache(maxsize=32)
def _annotated_attributes(kind: type) -> Mapping[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {
        name: hint
        for name, hint in hints.items()
        if not name.startswith("_") and ClassVar not in (hint, get_origin(hint))
    }


def parameters_of(strategy: Strategy) -> dict[str, Any]:
    """To show or to store: secret ones are hidden."""
    return hide_secret_parameters(_values_of(strategy))


def secrets_of(strategy: Strategy) -> list[str]:
    """The texts that `parameters_of` hides."""
    return list(secret_parameters(_values_of(strategy)))


def _values_of(strategy: Strategy) -> dict[str, Any]:
    return {name: getattr(strategy, name) for name in parameter_types(type(strategy))}


def configured(strategy: Strategy, parameters: Mapping[str, object]) -> Strategy:
    """Set these parameters, and check that the strategy then has all that it needs."""
    name = type(strategy._set(parameters)).__name__
    if missing := [key for key in parameter_types(type(strategy)) if not hasattr(strategy, key)]:
        raise UserError(f"{name}.{missing[0]} has no default. Give it with --set, or in `params`.")
    try:
        period_of(strategy.every)
    except UserError as error:
        raise UserError(f"{name}.every: {error}") from None
    strategy._check()
    _own_containers(strategy)
    return strategy


def _own_containers(strategy: Strategy) -> None:
    """A list or a dict of the class, or one given as a parameter, becomes this instance's own to change."""
    of_the_class = (name for kind in type(strategy).__mro__ if kind is not object for name in vars(kind))
    names = {*of_the_class, *parameter_types(type(strategy))}
    values = {name: inspect.getattr_static(strategy, name) for name in sorted(names) if name[:2] != "__"}
    containers = {
        name: value
        for name, value in values.items()
        if isinstance(value, list | dict | set | deque | np.ndarray)
    }
    vars(strategy).update(copies_of(containers, strategy, strategy))


def period_of(every: object) -> int:
    """In milliseconds, or 0 for every bar."""
    return 0 if every is None else parse_interval(str(every))


def _converted(value: object, kind: Any, name: str) -> object:
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, allow_inf_nan=False)
    try:
        return TypeAdapter(tuple[kind], config=config).validate_python((value,))[0]
    except ValidationError as error:
        (shown,) = hide_secret_parameters({name: value}).values()
        raise UserError(f"{name} cannot be {shown!r}: {error.errors()[0]['msg']}.") from None
