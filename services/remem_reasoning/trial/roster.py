"""Who enters the trial with these settings, and in which version."""

from collections.abc import Callable
from contextlib import suppress

from remem.contracts.trial import Stream
from remem.errors import UserError
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM, Character
from remem.strategies.base import hidden_streams
from remem.strategies.catalog import BUILT_IN, StrategySource
from remem.trial.models import entrant_name
from remem.trial.names import unreserved
from remem.trial.network import name_of
from remem.trial.rules import VOTE
from remem_reasoning.trial.entrants import EntrantVersion

_FORECAST_FOR_THEMSELVES = ("model", "external")


def network_variants(settings: Settings) -> list[frozenset[Stream]]:
    """What each hides: nothing, and then whatever a running portfolio does."""
    needed: list[frozenset[Stream] | None] = [frozenset()]
    for portfolio in settings.running_portfolios.values():
        if portfolio.strategy in BUILT_IN and portfolio.strategy not in _FORECAST_FOR_THEMSELVES:
            with suppress(UserError):  # the executor names a wrong parameter
                needed.append(hidden_streams(StrategySource(portfolio.strategy).build(portfolio.params)))
    return [hidden for hidden in dict.fromkeys(needed) if hidden is not None]


def network_entrant(hidden: frozenset[Stream]) -> EntrantVersion:
    """Being fitted anew is part of what it is, so it has one version."""
    return EntrantVersion(name_of(hidden), "network")


def character_entrant(character: Character) -> EntrantVersion:
    """Its version holds all that bears on its opinion."""
    version = " ".join([character.risk_attitude, *sorted(character.symbols)])
    return EntrantVersion(unreserved(character.name, "character"), "character", version)


def vote_version(settings: Settings) -> str:
    return ", ".join(sorted(character_entrant(each).version for each in settings.debate.characters))


def vote_entrant(settings: Settings) -> EntrantVersion:
    return EntrantVersion(VOTE, "character", vote_version(settings))


def portfolio_entrant_name(portfolio: str, settings: Settings) -> str:
    return unreserved(portfolio, "portfolio", _names_taken(settings))


def _names_taken(settings: Settings) -> list[str]:
    """A model that only runs `model` portfolios is no entrant itself, and so takes none."""
    debating = {each.llm for each in settings.running_portfolios.values() if each.strategy == "debate"}
    models = [entrant_name(table, settings) for table in (DEFAULT_LLM, *debating & settings.llms.keys())]
    return [*(each.name for each in settings.debate.characters), *models]


def leaving(settings: Settings) -> Callable[[EntrantVersion], bool]:
    """As far as the settings tell. A strategy's or a model's new version is known only once it speaks."""
    taken, characters = _names_taken(settings), settings.debate.characters
    fixed = {
        vote_entrant(settings),
        *map(character_entrant, characters),
        *map(network_entrant, network_variants(settings)),
    }
    portfolios = {
        unreserved(name, "portfolio", taken)
        for name, each in settings.running_portfolios.items()
        if each.strategy not in BUILT_IN or each.strategy in _FORECAST_FOR_THEMSELVES
    }

    def has_left(entrant: EntrantVersion) -> bool:
        if entrant.kind == "strategy":
            return entrant.name not in portfolios
        return entrant.kind in ("character", "network") and entrant not in fixed

    return has_left
