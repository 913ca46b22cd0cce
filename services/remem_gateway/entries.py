"""Checks and keeps what the owner enters while the bot runs: names, numbers and plain text, never code."""

import asyncio
import re
from typing import Any

from pydantic import SecretStr, ValidationError

from remem.contracts.common import Message
from remem.contracts.executor import MAIN
from remem.contracts.peers import Peers
from remem.contracts.reasoning import ModelTest
from remem.debate.forums import llm_named
from remem.errors import UserError
from remem.settings import Settings
from remem.settings.entries import EnteredPortfolio, EntryBook, ServersKey, Table, with_portfolio
from remem.settings.passwords import SHORTEST_SECRET, hide_in_logs
from remem.settings.portfolios import FILE_PARAMETERS, RUN_BY_A_MODEL
from remem.settings.reasoning import DEFAULT_LLM, LlmSettings
from remem.settings.root import PLAIN_NAME
from remem.strategies.base import rules_for
from remem.strategies.catalog import BUILT_IN, StrategySource
from remem.strategies.forums import forum_of_portfolio, shared_forum
from remem.times import wall_ms
from remem.turns.sample import DailyCost, daily_cost
from remem_gateway.optional_calls import if_available

MOST_ENTRIES = 200
"""Of portfolios, and of models."""
ENTERABLE = [name for name in BUILT_IN if name != "rl"]
"""`rl` needs a checkpoint's path."""
_PATIENCE_S = 10.0


class KnownModel(Message):
    name: str
    """What a portfolio's `llm` calls it."""
    provider: str
    model: str
    base_url: str
    has_key: bool
    can_be_asked: bool
    daily_calls: int
    daily_usd: float
    entered: bool
    """False for a model of the settings file."""
    portfolios: list[str]
    """Those that it runs."""


class EntryDesk:
    def __init__(self, book: EntryBook, peers: Peers) -> None:
        self._book, self._peers = book, peers

    @property
    def settings(self) -> Settings:
        """With the entries."""
        return self._book.settings

    async def add_portfolio(self, name: str, table: Table) -> None:
        table = table | {"entered_at": wall_ms()}
        settings = self._with_portfolio(name, table)
        if llm := settings.portfolios[name].llm_in_charge:
            _require_a_key(llm, llm_named(llm, settings))
        await self._cost_of(name, settings)  # which shows whether its prompt fits
        with self._book.changing() as (entries, _):
            self._with_portfolio(name, table)  # another request may have come meanwhile
            _require_room(entries.portfolios, "portfolios")
            entries.portfolios[name] = table
        await self._tell_the_services()

    async def cost_of(self, name: str, table: Table, model: Table | None) -> DailyCost:
        """With `model`, the portfolio's `llm` is one that is not entered yet."""
        settings = self.settings
        if model is not None:
            settings = settings.model_copy(
                update={"llms": settings.llms | {table.get("llm") or name: _checked(model)}}
            )
            table = table | {"llm": table.get("llm") or name}
        return await self._cost_of(name, self._with_portfolio(name, table | {"entered_at": 0}, settings))

    async def retire_portfolio(self, name: str) -> None:
        with self._book.changing() as (entries, _):
            if entries.portfolios.pop(name, None) is None:
                if self._book.is_the_files_portfolio(name):
                    way_out = "Pause it" if name == MAIN else f"Set enabled = false under [portfolios.{name}]"
                    raise UserError(f"Portfolio {name} is the settings file's. {way_out}.")
                raise UserError(f"No portfolio called {name!r} has been entered.")
        await self._tell_the_services()

    def models(self) -> list[KnownModel]:
        return [*map(self.model, (DEFAULT_LLM, *self.settings.llms))]

    def model(self, name: str) -> KnownModel:
        llm = llm_named(name, self.settings)
        return KnownModel(
            name=name,
            **llm.model_dump(include={"provider", "model", "base_url", "daily_usd"}),
            has_key=llm.api_key is not None,
            can_be_asked=llm.enabled,
            daily_calls=llm.call_limit,
            entered=not self._book.is_the_files_model(name),
            portfolios=self._run_by(name),
        )

    async def add_model(self, name: str, table: Table, key: SecretStr | None) -> None:
        _require_plain(name)
        if self._book.is_the_files_model(name) or name in self._book.entries.models:
            raise UserError(f"There is a model called {name} already. Give this one another name.")
        llm = _checked(table, key)
        if not llm_named(name, self.settings.model_copy(update={"llms": {name: llm}})).enabled:
            raise UserError("Gemini needs a key. Give it as api_key.")
        with self._book.changing() as (entries, keys):
            _require_room(entries.models, "models")
            entries.models[name] = table
            keys.by_model.pop(name, None)
            keys.by_model |= _kept(name, llm)
        await self._tell_the_services()

    async def replace_key(self, name: str, key: SecretStr) -> None:
        with self._book.changing() as (entries, keys):
            self._require_entered(name)
            keys.by_model.pop(name, None)
            keys.by_model |= _kept(name, _checked(entries.models[name], key))
        await self._tell_the_services()

    async def retire_model(self, name: str) -> None:
        with self._book.changing() as (entries, keys):
            if name not in entries.models:
                self._require_entered(name)
            if not self._book.is_the_files_model(name) and (portfolios := self._run_by(name)):
                raise UserError(f"The model {name} runs {', '.join(portfolios)}. Retire those first.")
            del entries.models[name]
            keys.by_model.pop(name, None)
        await self._tell_the_services()

    async def try_model(self, name: str, table: Table | None, key: SecretStr | None) -> ModelTest:
        """A `table` is tried with the key that came with it, and never with one that is kept."""
        given = None if table is None else _checked(table, key).api_key
        return await self._peers.reasoning.try_model(name, table, given.get_secret_value() if given else "")

    def _with_portfolio(self, name: str, table: Table, settings: Settings | None = None) -> Settings:
        _require_plain(name)
        if self._book.is_the_files_portfolio(name):
            raise UserError(f"Portfolio {name} is the settings file's. Give this one another name.")
        if name in self._book.entries.portfolios:
            raise UserError(f"There is a portfolio called {name} already. Retire it, or choose another name.")
        strategy, params = table["strategy"], table.get("params", {})
        if strategy not in ENTERABLE:
            raise UserError(
                f"An entry names one of the strategies {', '.join(ENTERABLE)}. "
                "A .py file or rl goes in the settings file."
            )
        if (key := FILE_PARAMETERS.get(strategy)) in params:
            raise UserError(f"An entry names no file. Give the text of {key} as `instructions`.")
        built = StrategySource(strategy).build(params)
        try:
            joined = with_portfolio(settings or self.settings, name, EnteredPortfolio.model_validate(table))
        except ValueError as error:
            raise UserError(f"{_why(error)}.") from None
        rules_for(built, joined.of_portfolio(name), joined.own_limits(name))  # refuses shorts on spot
        return joined

    async def _cost_of(self, name: str, settings: Settings) -> DailyCost:
        is_spoken = settings.portfolios[name].strategy in RUN_BY_A_MODEL
        if is_spoken and (forum := forum_of_portfolio(name, settings)).llm:
            portfolios = settings.running_portfolios.values()
            in_the_shared_debate = shared_forum(settings).llm == forum.llm
            sharers = sum(each.llm_in_charge == forum.llm for each in portfolios) + in_the_shared_debate
            return await daily_cost(forum, settings, sharers)
        return DailyCost(calls=0, usd=0, most_usd=0, text="It calls no model of its own.")

    def _run_by(self, model: str) -> list[str]:
        return [
            name for name, each in self.settings.running_portfolios.items() if each.llm_in_charge == model
        ]

    def _require_entered(self, model: str) -> None:
        if self._book.is_the_files_model(model):
            raise UserError(f"The model {model} is the settings file's. Change it there.")
        if model not in self._book.entries.models:
            raise UserError(f"No model called {model!r} has been entered.")

    async def _tell_the_services(self) -> None:
        """One that does not answer now finds the change with its next bar."""
        peers = (self._peers.executor, self._peers.reasoning)
        await asyncio.gather(*(if_available(each.follow_entries(), _PATIENCE_S) for each in peers))


def _checked(table: Table, key: SecretStr | None = None) -> LlmSettings:
    if key and len(text := key.get_secret_value().strip()) >= SHORTEST_SECRET:
        hide_in_logs([text])
    try:
        return LlmSettings.model_validate(table | {"api_key": key})
    except ValidationError as error:
        raise UserError(f"{_why(error)}.") from None


def _kept(name: str, llm: LlmSettings) -> dict[str, ServersKey]:
    return {name: ServersKey(server=llm.server, key=llm.api_key.get_secret_value())} if llm.api_key else {}


def _why(error: ValueError) -> str:
    """Never with the value that was given, which may be a key."""
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    return ": ".join(
        filter(None, [".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")])
    )


def _require_plain(name: str) -> None:
    if not re.fullmatch(PLAIN_NAME, name):
        raise UserError("A name takes up to 40 letters, digits, dashes and underscores.")


def _require_room(tables: dict[str, Any], what: str) -> None:
    if len(tables) >= MOST_ENTRIES:
        raise UserError(f"{MOST_ENTRIES} {what} have been entered, which is the limit. Retire some.")


def _require_a_key(name: str, llm: LlmSettings) -> None:
    if llm.provider != "rules" and not llm.enabled:
        raise UserError(f"The model {name} has no key. Enter a model, and give its name as `llm`.")
