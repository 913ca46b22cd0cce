"""Which forums the running portfolios need, and which of them read the shared debate."""

from dataclasses import replace

from remem.debate.forums import Forum, llm_of
from remem.errors import UserError
from remem.settings import Settings
from remem.settings.portfolios import RUN_BY_A_MODEL
from remem.settings.reasoning import DEFAULT_LLM
from remem.strategies.base import Strategy
from remem.strategies.catalog import BUILT_IN, StrategySource
from remem.strategies.model import Model, without_instructions
from remem.turns.instructions import DEFAULT_EVERY


def shared_forum(settings: Settings) -> Forum:
    return Forum(llm=DEFAULT_LLM if settings.llm.enabled else "")


def own_forum(strategy: Strategy, portfolio: str, llm: str) -> Forum:
    if isinstance(strategy, Model):
        return Forum(portfolio, llm, strategy.every or DEFAULT_EVERY, strategy.told.text, strategy.memory)
    return Forum(portfolio, llm, strategy.every)


def forum_of_portfolio(name: str, settings: Settings) -> Forum:
    portfolio = settings.running_portfolios[name]
    try:
        strategy = StrategySource(portfolio.strategy).build(portfolio.params)
    except UserError as error:
        raise UserError(f"Setting portfolios.{name}: {error}") from None
    params = without_instructions(portfolio.params)
    version = f"{portfolio.strategy} {sorted(params.items())}{portfolio.stamp}"
    return replace(own_forum(strategy, name, llm_of(name, settings)), version=version)


def with_own_forums(settings: Settings) -> list[str]:
    return [name for name, each in settings.running_portfolios.items() if each.strategy in RUN_BY_A_MODEL]


def reads_the_shared_debate(strategy: str, params: dict[str, object]) -> bool:
    """A user's own file may, through `market.verdict`."""
    return bool(params.get("debate", True)) if strategy in ("hybrid", "rl") else strategy not in BUILT_IN
