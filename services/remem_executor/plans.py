"""What each portfolio is to run, and by which rules."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from remem.errors import UserError
from remem.policy.rl.agent import Agent
from remem.settings import Settings
from remem.settings.passwords import hide_secret_parameters
from remem.strategies.base import Strategy, rules_for, traits_of
from remem.strategies.catalog import StrategySource
from remem.strategies.context import NO_SUPPLIES, Supplies, TradingRules
from remem.strategies.model import Model, without_instructions
from remem.strategies.traits import Traits

_AGENTS_PATH = re.compile(r"""\('model', (['"]).*?\1\)""")


@dataclass(frozen=True)
class Plan:
    source: StrategySource
    params: dict[str, Any]
    strategy: Strategy
    """For a user's file the plain base class, since that code never runs in the executor's process."""
    rules: TradingRules
    supplies: Supplies = NO_SUPPLIES
    folder: str = ""
    stamp: str = ""
    """Empty for a portfolio of the settings file."""

    @property
    def is_users_own(self) -> bool:
        return self.source.path is not None

    @property
    def traits(self) -> Traits:
        return traits_of(self.strategy)

    @property
    def label(self) -> str:
        return self.source.path.name if self.source.path else self.source.name

    @cached_property
    def shown_params(self) -> dict[str, Any]:
        return hide_secret_parameters(self.params)

    @cached_property
    def version(self) -> str:
        """Changes with the code, an agent's weights and the parameters."""
        return self._version_with(self.shown_params)

    def _version_with(self, params: dict[str, Any]) -> str:
        digest = self.supplies.agent.name if self.supplies.agent else self.source.digest
        if isinstance(self.strategy, Model):
            digest, params = self.strategy.told.digest, without_instructions(params)
        return f"{self.label} {digest} {sorted(params.items())}{self.stamp}"

    def has_version(self, stored: str) -> bool:
        """An agent is known by its weights, so its file may move, as it does in a restore."""
        if self.supplies.agent:
            return _AGENTS_PATH.sub("", stored) == _AGENTS_PATH.sub("", self.version)
        return stored in (self.version, self._version_with(self.params))  # an earlier release hid nothing


def plan_portfolios(settings: Settings, earlier: Mapping[str, Plan] = {}) -> dict[str, Plan]:
    """A portfolio that goes on keeps its plan, so that no file of its own is read again."""
    return {
        name: earlier[name]
        if name in earlier and earlier[name].stamp == each.stamp
        else _plan(name, settings)
        for name, each in settings.running_portfolios.items()
    }


def _plan(name: str, settings: Settings) -> Plan:
    portfolio = settings.running_portfolios[name]
    try:
        source = StrategySource.find(portfolio.strategy)
        strategy = Strategy() if source.path else source.build(portfolio.params)
        supplies = _supplies_for(strategy, settings)
    except UserError as error:
        raise UserError(f"Setting portfolios.{name}: {error}") from None
    rules = rules_for(strategy, settings.of_portfolio(name), settings.own_limits(name))
    return Plan(source, portfolio.params, strategy, rules, supplies, portfolio.folder, portfolio.stamp)


def _supplies_for(strategy: Strategy, settings: Settings) -> Supplies:
    if (recipe := strategy._agent_recipe(settings)) is None:
        return NO_SUPPLIES
    if recipe.model is None:
        raise UserError(
            "rl needs a checkpoint, since the live bot never trains it. Make one with `remem train "
            '--strategy rl`, and name it in the portfolio: params = { model = "agent.safetensors" }.'
        )
    return Supplies(Agent.load(recipe.model, settings.timescale.interval), recipe.seed)
