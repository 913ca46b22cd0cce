"""Which debates are held: the shared one, and one for each portfolio that is run by its own."""

from dataclasses import dataclass
from typing import Self

from remem.contracts.reasoning import RULES, SHARED
from remem.debate.schedule import Cadence
from remem.market.timescale import BASE_HORIZON, Timescale
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM, DebateSettings, LlmSettings
from remem.times import parse_interval

STRATEGY = "debate"


@dataclass(frozen=True)
class Forum:
    """One series of debates: whose it is, which model speaks, and how often."""

    portfolio: str = SHARED
    llm: str = ""
    """The name of the model that speaks for them. Empty: the rules."""
    every: str | None = None
    """None: as `debate.every_bars` says, and at each change of regime."""

    @classmethod
    def of_portfolio(cls, name: str, settings: Settings) -> Self:
        portfolio = settings.running_portfolios[name]
        has_model = portfolio.llm and llm_named(portfolio.llm, settings).provider != RULES
        every = portfolio.params.get("every")
        return cls(name, portfolio.llm if has_model else "", None if every is None else str(every))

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


def forums(settings: Settings) -> list[Forum]:
    """The shared debate comes first."""
    names = [name for name, each in settings.running_portfolios.items() if each.strategy == STRATEGY]
    shared = Forum(llm=DEFAULT_LLM if settings.llm.enabled else "")
    return [shared, *(Forum.of_portfolio(name, settings) for name in names)]


def debate_read_by(portfolio: str, settings: Settings) -> str:
    """A portfolio that has stopped keeps its debates under its name."""
    running = settings.running_portfolios.get(portfolio)
    return SHARED if running and running.strategy != STRATEGY else portfolio


def llm_named(name: str, settings: Settings) -> LlmSettings:
    """A named model's settings. Without a key of its own it uses that of [llm], on the same server."""
    default = settings.llm
    llm = default if name == DEFAULT_LLM else settings.llms[name]
    if llm.api_key is None and (llm.provider, llm.base_url) == (default.provider, default.base_url):
        return llm.model_copy(update={"api_key": default.api_key})
    return llm
