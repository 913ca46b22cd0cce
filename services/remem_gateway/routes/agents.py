"""What an outside agent reads and sends."""

from typing import Annotated

import structlog
from fastapi import APIRouter, Header, Query, Request
from pydantic import AfterValidator, ValidationError

from remem.contracts.answers import ForecastReceipt, TargetsReceipt
from remem.contracts.executor import MAIN
from remem.contracts.memory import Pace
from remem.errors import UserError
from remem_gateway.agents.alerts import WebhookAlert, alert_fields
from remem_gateway.agents.market import (
    MOST_PRECEDENTS,
    MarketPrecedents,
    MarketSummary,
    recall_precedents,
    summarise,
)
from remem_gateway.agents.requests import AgentsForecast, AgentsTargets, spelt
from remem_gateway.routes.parameters import NEEDS_TOKEN, Gateway, NamedInPath, Owners, PortfolioName, Who
from remem_gateway.routes.problems import describe_faults
from remem_gateway.views import public

log = structlog.get_logger()
router = APIRouter(tags=["Agents"])

_ALERT = {
    "requestBody": {
        "content": {
            "application/json": {"schema": WebhookAlert.model_json_schema()},
            "text/plain": {"schema": {"type": "string"}},
        }
    }
}


@router.get("/market", response_model=public(MarketSummary))
async def market(gateway: Gateway) -> MarketSummary:
    """The venue, the time, the symbols with their last prices and funding rates, the panel's coins, and when
    the next round begins."""
    return await summarise(gateway.peers.feed, gateway.entries.settings.exchange)


@router.get("/precedents", response_model=public(MarketPrecedents))
async def precedents(
    peers: Owners,
    symbol: Annotated[str, Query(description="Such as BTCUSDT"), AfterValidator(spelt)],
    timescale: Pace = "fast",
    limit: Annotated[int, Query(ge=1, le=MOST_PRECEDENTS)] = 20,
) -> MarketPrecedents:
    """The remembered moments that are most like this symbol's market now, and what followed each."""
    return await recall_precedents(peers, symbol, timescale, limit)


@router.put("/portfolios/{name}/targets", response_model=public(TargetsReceipt), dependencies=NEEDS_TOKEN)
async def set_targets(
    peers: Owners,
    name: NamedInPath,
    targets: AgentsTargets,
    idempotency_key: Annotated[str, Header(max_length=200, description="The same as `id`")] = "",
) -> TargetsReceipt:
    """What an `external` portfolio is to hold from the next bar's close. A symbol left out is closed."""
    if idempotency_key and targets.id not in ("", idempotency_key):
        raise UserError("Nothing was changed. `id` and the header Idempotency-Key differ. Give one of them.")
    request = targets.as_request().model_copy(update={"id": targets.id or idempotency_key})
    return await peers.executor.post_targets(name, request)


@router.put("/portfolios/{name}/forecast", response_model=public(ForecastReceipt), dependencies=NEEDS_TOKEN)
async def submit_forecast(peers: Owners, name: NamedInPath, forecast: AgentsForecast) -> ForecastReceipt:
    """For the next round. Until that begins, a later one replaces it, and nobody can read it."""
    return await peers.executor.post_forecast(name, forecast.scores)


@router.post("/webhook", response_model=public(TargetsReceipt), openapi_extra=_ALERT)
async def webhook(
    gateway: Gateway,
    caller: Who,
    request: Request,
    token: Annotated[str, Query(description="The portfolio's, unless it is in the body")] = "",
    portfolio: PortfolioName = MAIN,
) -> TargetsReceipt:
    """A TradingView-style alert. It sets the target of its own symbol, and leaves the others as they are."""
    if caller.token:
        gateway.tokens.note_a_webhook()
    try:
        alert, on_futures = _alert_in(await request.body()), gateway.entries.settings.exchange.is_futures
        return await gateway.peers.executor.post_targets(portfolio, alert.as_request(on_futures=on_futures))
    except UserError as error:  # its sender shows no reply, and does not try again
        log.warning("An alert was refused", portfolio=portfolio, why=str(error))
        raise


def _alert_in(body: bytes) -> WebhookAlert:
    try:
        return WebhookAlert.model_validate(alert_fields(body))
    except ValidationError as error:
        raise UserError(describe_faults(error.errors(include_input=False))) from None
