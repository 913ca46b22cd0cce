"""Where a model is asked: in the shared debate, in a portfolio's own, or in the turns of `model`."""

from dataclasses import dataclass

from remem.contracts.executor import EARLIER
from remem.contracts.reasoning import RULES, SHARED
from remem.debate.schedule import Cadence
from remem.market.timescale import BASE_HORIZON, Timescale
from remem.settings import Settings
from remem.settings.portfolios import RUN_BY_A_MODEL
from remem.settings.reasoning import DEFAULT_LLM, DebateSettings, LlmSettings
from remem.times import parse_interval


@dataclass(frozen=True)
class Forum:
    """One series of debates: whose it is, which model speaks, and how often."""

    portfolio: str = SHARED
    llm: str = ""
    """The name of the model that speaks for them. Empty: the rules."""
    every: str | None = None
    """None: as `debate.every_bars` says, and at each change of regime."""
    instructions: str | None = None
    """For one model that decides alone. None: the characters debate."""
    remembers: bool = True
    version: str = ""
    """Changes with the portfolio's parameters, which begin a new standing."""

    @property
    def in_charge(self) -> bool:
        return self.portfolio != SHARED

    def cadence(self, settings: DebateSettings, scale: Timescale) -> Cadence:
        if self.every is None:
            return Cadence(settings.every_bars * scale.interval)
        return Cadence.on_utc_boundaries(max(parse_interval(self.every), scale.interval))

    def horizon(self, settings: DebateSettings, scale: Timescale) -> int:
        """How far ahead its calls look, and are judged."""
        return (
            scale.horizon if self.every is None else max(self.cadence(settings, scale).period, BASE_HORIZON)
        )


def llm_of(portfolio: str, settings: Settings) -> str:
    """The name of the model that runs it. Empty if none does."""
    name = settings.running_portfolios[portfolio].llm_in_charge
    return name if name and llm_named(name, settings).provider != RULES else ""


def debate_read_by(portfolio: str, settings: Settings) -> str:
    """A portfolio that has stopped keeps its debates under its name, as do its earlier standings."""
    running = settings.running_portfolios.get(portfolio)
    return SHARED if running and running.strategy not in RUN_BY_A_MODEL else portfolio.partition(EARLIER)[0]


def llm_named(name: str, settings: Settings) -> LlmSettings:
    """A named model's settings. Without a key of its own it uses that of [llm], on the same server."""
    default = settings.llm
    llm = default if name == DEFAULT_LLM else settings.llms[name]
    if llm.api_key is None and llm.server == default.server:
        return llm.model_copy(update={"api_key": default.api_key})
    return llm
