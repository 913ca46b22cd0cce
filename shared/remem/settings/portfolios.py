"""Settings of the named portfolios."""

from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

from remem.contracts.executor import MAIN
from remem.settings.section import Section, beside_the_settings

PORTFOLIO_SECTIONS = ("risk", "broker", "gate")
"""The sections whose keys a portfolio may set for itself."""


def _located(strategy: str, info: ValidationInfo) -> str:
    return beside_the_settings(strategy, info) if strategy.endswith(".py") else strategy


def _folder_located(folder: str, info: ValidationInfo) -> str:
    return folder and beside_the_settings(folder, info)


def _with_model_located(params: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    if (info.data or {}).get("strategy") == "rl" and isinstance(params.get("model"), str):
        return params | {"model": beside_the_settings(params["model"], info)}
    return params


class PortfolioSettings(Section):
    strategy: Annotated[str, AfterValidator(_located)] = ""
    """A built-in strategy, or a .py file of your own. Empty: the one that this name runs by default."""
    params: Annotated[dict[str, Any], AfterValidator(_with_model_located)] = {}
    """The strategy's parameters."""
    folder: Annotated[str, AfterValidator(_folder_located)] = ""
    """The working folder of a .py strategy while it trades. Empty: the one that the bot is started from."""
    llm: str = ""
    """For `debate`: the name of an [llms.NAME] table, or "default" for [llm]. Empty: the rules speak."""
    enabled: bool = True
    """False stops the portfolio. Its books are kept, and it goes on from them if it comes back."""
    risk: dict[str, Any] = {}
    """Keys of [risk] that differ for this portfolio."""
    broker: dict[str, Any] = {}
    """The same for [broker]."""
    gate: dict[str, Any] = {}
    """The same for [gate]."""


DEFAULT_PORTFOLIOS = {
    MAIN: PortfolioSettings(strategy="hybrid"),
    "hold": PortfolioSettings(strategy="hold"),
    "trend": PortfolioSettings(strategy="trend"),
    "no_memory": PortfolioSettings(strategy="hybrid", params={"memory": False}),
    "no_strategy": PortfolioSettings(strategy="hybrid", params={"debate": False}),
    "constant": PortfolioSettings(strategy="constant"),
    "debate": PortfolioSettings(strategy="debate"),
    "slow_trend": PortfolioSettings(strategy="slow_trend"),
}


def with_defaults(given: dict[str, PortfolioSettings]) -> dict[str, PortfolioSettings]:
    """The portfolios that run, `main` first. A table that names no strategy adjusts a default one."""
    portfolios = dict(DEFAULT_PORTFOLIOS)
    for name, portfolio in given.items():
        if not portfolio.strategy and (default := DEFAULT_PORTFOLIOS.get(name)):
            filled = {"strategy": default.strategy, "params": default.params | portfolio.params}
            portfolio = portfolio.model_copy(update=filled)
        portfolios[name] = portfolio
    return {name: portfolio for name, portfolio in portfolios.items() if portfolio.enabled}
