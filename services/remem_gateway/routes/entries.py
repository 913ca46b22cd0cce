"""Adds and retires portfolios and models while the bot runs."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from remem.contracts.common import Message, Page
from remem.contracts.reasoning import ModelTest
from remem.errors import UserError
from remem.settings.entries import Table
from remem.settings.limits import check_depth
from remem.settings.reasoning import ReasoningEffort
from remem.turns.sample import DailyCost
from remem_gateway.entries import KnownModel
from remem_gateway.routes.parameters import NEEDS_TOKEN, Gateway, NamedInPath
from remem_gateway.views import public

router = APIRouter(tags=["Entries"])

Name = Annotated[str, Field(min_length=1, max_length=40)]
Key = Annotated[SecretStr, Field(max_length=2_000)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ModelDescription(_Body):
    """The keys of an [llms.NAME] table, but for `template`. One that is left out has its default."""

    provider: Literal["gemini", "openai"]
    model: str = Field(min_length=1, max_length=200)
    base_url: str = Field(default="", max_length=500)
    api_key: Key | None = None
    api_version: str | None = Field(default=None, pattern=r"^\w{1,20}$")
    daily_calls: int | None = Field(default=None, le=10**9)
    daily_usd: float | None = None
    input_usd_per_million: float | None = None
    output_usd_per_million: float | None = None
    temperature: float | None = None
    reasoning_effort: ReasoningEffort | None = None
    max_prompt_tokens: int | None = None
    max_output_tokens: int | None = None
    timeout_s: float | None = None
    replay_wait_s: float | None = None

    @property
    def table(self) -> Table:
        return self.model_dump(exclude={"name", "api_key"}, exclude_none=True)


class NewModel(ModelDescription):
    name: Name


class NewKey(_Body):
    api_key: Key


class NewPortfolio(_Body):
    """The keys of a [portfolios.NAME] table."""

    name: Name
    strategy: str = Field(max_length=200, description="A built-in one, such as model or external")
    params: dict[str, Any] = {}
    llm: str | None = Field(default=None, max_length=40, description="As `models` names it")
    risk: dict[str, float | str] = {}
    broker: dict[str, float | str] = Field(default={}, description="Such as max_leverage, on binance-futures")
    gate: dict[str, float | bool] = {}

    @field_validator("params")
    @classmethod
    def _is_shallow(cls, params: dict[str, Any]) -> dict[str, Any]:
        try:
            check_depth(params, "It")
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return params

    @property
    def table(self) -> Table:
        return self.model_dump(exclude={"name", "model"}, exclude_defaults=True)


class PlannedPortfolio(NewPortfolio):
    model: ModelDescription | None = Field(default=None, description="One that is not entered yet")


class Entered(Message):
    name: str
    strategy: str
    token: str | None
    """For `external`. It is shown this once."""
    public_url: str | None
    """Where its holder reaches the bot, if that is set."""


class Retired(Message):
    name: str
    message: str


@router.post("/portfolios", status_code=201, dependencies=NEEDS_TOKEN)
async def add_portfolio(gateway: Gateway, entry: NewPortfolio) -> Entered:
    """It starts from fresh cash with the next bar, and is kept in the home."""
    await gateway.entries.add_portfolio(entry.name, entry.table)
    gateway.tokens.revoke(lambda token: token.portfolio == entry.name)  # of an earlier one with that name
    token = gateway.tokens.create(entry.name)[1] if entry.strategy == "external" else None
    public_url = gateway.entries.settings.gateway.public_url or None
    return Entered(name=entry.name, strategy=entry.strategy, token=token, public_url=public_url)


@router.post("/portfolios/cost", dependencies=NEEDS_TOKEN)
async def cost(gateway: Gateway, entry: PlannedPortfolio) -> DailyCost:
    """What its model would cost a day. Nothing is entered, and no model is called."""
    return await gateway.entries.cost_of(entry.name, entry.table, entry.model.table if entry.model else None)


@router.delete("/portfolios/{name}", dependencies=NEEDS_TOKEN)
async def retire_portfolio(gateway: Gateway, name: NamedInPath) -> Retired:
    """Its standing ends at the last prices, and stays readable. Its tokens are revoked."""
    await gateway.entries.retire_portfolio(name)
    gateway.tokens.revoke(lambda token: token.portfolio == name)
    return Retired(name=name, message=f"Portfolio {name} is retired. Its record stays readable.")


@router.get("/models", response_model=public(Page[KnownModel]))
async def models(gateway: Gateway) -> Page[KnownModel]:
    """Those of the settings file, and those that were entered. No key is ever shown."""
    return Page(items=gateway.entries.models())


@router.post("/models", status_code=201, dependencies=NEEDS_TOKEN)
async def add_model(gateway: Gateway, entry: NewModel) -> KnownModel:
    """Its key is kept for this server alone."""
    await gateway.entries.add_model(entry.name, entry.table, entry.api_key)
    return gateway.entries.model(entry.name)


@router.post("/models/test", dependencies=NEEDS_TOKEN)
async def try_a_new_model(gateway: Gateway, model: ModelDescription) -> ModelTest:
    """One real turn on a made-up market, with the key that is given here. Nothing is kept."""
    return await gateway.entries.try_model("NAME", model.table, model.api_key)


@router.post("/models/{name}/test", dependencies=NEEDS_TOKEN)
async def try_a_known_model(gateway: Gateway, name: NamedInPath) -> ModelTest:
    """One real turn on a made-up market."""
    return await gateway.entries.try_model(name, None, None)


@router.put("/models/{name}/key", dependencies=NEEDS_TOKEN)
async def replace_key(gateway: Gateway, name: NamedInPath, given: NewKey) -> KnownModel:
    """Its portfolios go on with their standings."""
    await gateway.entries.replace_key(name, given.api_key)
    return gateway.entries.model(name)


@router.delete("/models/{name}", dependencies=NEEDS_TOKEN)
async def retire_model(gateway: Gateway, name: NamedInPath) -> Retired:
    """Once it runs no portfolio. Its key is deleted."""
    await gateway.entries.retire_model(name)
    return Retired(name=name, message=f"The model {name} is retired, and its key is deleted.")
