"""Settings of the named portfolios."""

from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

from remem.contracts.executor import MAIN
from remem.settings.reasoning import DEFAULT_LLM
from remem.settings.section import Section, beside_the_settings

PORTFOLIO_SECTIONS = ("risk", "broker", "gate")
"""The sections whose keys a portfolio may set for itself."""
FILE_PARAMETERS = {"rl": "model", "model": "instructions_file"}
"""By built-in strategy: the parameter that names a file."""
RUN_BY_A_MODEL = ("debate", "model")


def _located(strategy: str, info: ValidationInfo) -> str:
    return beside_the_settings(strategy, info) if strategy.endswith(".py") else strategy


def _folder_located(folder: str, info: ValidationInfo) -> str:
    return folder and beside_the_settings(folder, info)


def _with_files_located(params: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    key = FILE_PARAMETERS.get((info.data or {}).get("strategy", ""), "")
    if params.get(key) and isinstance(params[key], str):
        return params | {key: beside_the_settings(params[key], info)}
    return params


class PortfolioSettings(Section):
    strategy: Annotated[str, AfterValidator(_located)] = ""
    """A built-in strategy, or a .py file of your own. Empty: the one that this name runs by default."""
    params: Annotated[dict[str, Any], AfterValidator(_with_files_located)] = {}
    """The strategy's parameters."""
    folder: Annotated[str, AfterValidator(_folder_located)] = ""
    """The working folder of a .py strategy while it trades. Empty: the one that the bot is started from."""
    llm: str = ""
    """For `model` and `debate`: an [llms.NAME] table, or "default" for [llm]. Empty: [llm], or the rules."""
    enabled: bool = True
    """False stops the portfolio. Its books are kept, and it goes on from them if it comes back."""
    risk: dict[str, Any] = {}
    """Keys of [risk] that differ for this portfolio."""
    broker: dict[str, Any] = {}
    """The same for [broker]."""
    gate: dict[str, Any] = {}
    """The same for [gate]."""

    @property
    def stamp(self) -> str:
        """Tells it from an earlier portfolio with the same name and settings."""
        return ""

    @property
    def llm_in_charge(self) -> str:
        return self.llm or (DEFAULT_LLM if self.strategy == "model" else "")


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
