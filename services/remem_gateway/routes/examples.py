"""The OpenAPI document, with examples that this bot accepts: they name its own coins."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from remem.contracts.memory import Note
from remem.memory.transfer import note_line
from remem_gateway.optional_calls import if_available
from remem_gateway.routes.parameters import Owners

router = APIRouter(include_in_schema=False)

_AGENT, _MODEL = "my-agent", "my-model"
_USUAL_COINS = ("BTCUSDT", "ETHUSDT", "SOLUSDT")
"""While the feed has named none."""
_ENTER_FIRST = {
    _AGENT: f"The example needs the portfolio `{_AGENT}`. First run `POST /api/v1/portfolios`.",
    _MODEL: f"The example needs the model `{_MODEL}`. First run `POST /api/v1/models`.",
}


class _Example(NamedTuple):
    parameters: dict[str, str] = {}
    json: dict[str, Any] | None = None
    text: str = ""
    needs: str = ""


@router.get("/openapi.json")
async def document(request: Request, peers: Owners) -> JSONResponse:
    market = await if_available(peers.feed.market())
    panel = await if_available(peers.feed.panel()) if market else None
    traded, ranked = (each.symbols if each and each.symbols else _USUAL_COINS for each in (market, panel))
    now = market.watermark if market else None
    whole, examples = deepcopy(request.app.openapi()), _examples(traded[0], ranked, now)
    for route, example in examples.items():
        method, path = route.split()
        _add(example, whole["paths"][f"/api/v1/{path}"][method.lower()])
    return JSONResponse(whole)


def _add(example: _Example, operation: dict[str, Any]) -> None:
    parameters = {each["name"]: each for each in operation.get("parameters", [])}
    for name, value in example.parameters.items():
        parameters[name]["example"] = value
    for media_type, body in (("application/json", example.json), ("text/plain", example.text)):
        if body:
            operation["requestBody"]["content"][media_type]["example"] = body
    if example.needs:
        operation["description"] += f"\n\n{_ENTER_FIRST[example.needs]}"


def _examples(symbol: str, panel: Sequence[str], now: int | None) -> dict[str, _Example]:
    """None changes what `main` holds, or costs money. An id has none: it comes from a list."""
    agent, model = {"name": _AGENT}, {"name": _MODEL}
    server = {"provider": "openai", "model": "llama3.2", "base_url": "http://localhost:11434/v1"}
    planned = {"name": "my-trader", "strategy": "model", "params": {"instructions": "Follow the trend."}}
    alert = {"ticker": symbol, "action": "buy", "percent": 25}
    note = "An example note, from the API page."
    imported = Note(kind="note", layer="short", text="An imported example note.", known_at=now, source="user")
    return {
        "POST control/{command}": _Example({"command": "resume", "portfolio": _AGENT}, needs=_AGENT),
        "POST portfolios": _Example(json=agent | {"strategy": "external"}),
        "POST portfolios/cost": _Example(json=planned | {"model": server}),
        "DELETE portfolios/{name}": _Example(agent, needs=_AGENT),
        "POST models": _Example(json=model | server),
        "POST models/test": _Example(json=server),
        "POST models/{name}/test": _Example(model, needs=_MODEL),
        "PUT models/{name}/key": _Example(model, {"api_key": "put-the-new-key-here"}, needs=_MODEL),
        "DELETE models/{name}": _Example(model, needs=_MODEL),
        "GET precedents": _Example({"symbol": symbol}),
        "PUT portfolios/{name}/targets": _Example(
            agent, {"weights": {symbol: 0.25}, "reason": "The trend is up."}, needs=_AGENT
        ),
        "PUT portfolios/{name}/forecast": _Example(
            agent, {"scores": dict(zip(panel, (1, 0, -1), strict=False))}, needs=_AGENT
        ),
        "POST webhook": _Example(
            {"portfolio": _AGENT}, alert, " ".join(f"{key}={value}" for key, value in alert.items()), _AGENT
        ),
        "POST tokens": _Example(json={"portfolio": _AGENT, "label": "My script"}, needs=_AGENT),
        "GET skill/head-to-head": _Example({"name": "momentum", "other": "reversal"}),
        "POST memories": _Example(json={"text": note, "symbols": [symbol]}),
        "GET memories/search": _Example({"q": "example note"}),
        "POST memories/import": _Example(text=note_line(imported)),
        "PATCH memories/{id}": _Example(json={"text": "An example note, corrected."}),
    }
