"""Who enters the trial with these settings, and in which version."""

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


def network_variants(settings: Settings) -> list[frozenset[Stream]]:
    """What each hides: nothing, and then whatever a running portfolio does."""
    needed: list[frozenset[Stream] | None] = [frozenset()]
    for portfolio in settings.running_portfolios.values():
        if portfolio.strategy in BUILT_IN:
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
    models = [entrant_name(table, settings) for table in (DEFAULT_LLM, *settings.llms)]
    return unreserved(portfolio, "portfolio", [*(each.name for each in settings.debate.characters), *models])


def has_left(entrant: EntrantVersion, settings: Settings) -> bool:
    """As far as the settings tell. A strategy's or a model's new version is known only once it speaks."""
    match entrant.kind:
        case "character":
            return entrant not in [
                vote_entrant(settings),
                *map(character_entrant, settings.debate.characters),
            ]
        case "network":
            return entrant not in map(network_entrant, network_variants(settings))
        case "strategy":
            own = [
                name for name, each in settings.running_portfolios.items() if each.strategy not in BUILT_IN
            ]
            return entrant.name not in [portfolio_entrant_name(name, settings) for name in own]
    return False
