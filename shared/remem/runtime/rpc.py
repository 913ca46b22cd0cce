"""Serves a contract's calls over HTTP, and makes a client with the same methods."""

import inspect
import secrets
import sqlite3
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import httpx2
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect

from remem.contracts.common import CONTRACT_VERSION
from remem.errors import Unanswered, Unavailable, UserError
from remem.runtime.integrity import describe_store_failure
from remem.times import wall_ms

_PATH = f"/rpc/{CONTRACT_VERSION}/"
_TIMEOUT_S = 30.0
_STARTS_WITHIN = 0.8
"""Of the timeout. A call that is read later is refused, so that none begins after its caller gave up."""
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
LARGEST_MESSAGE = 64 * 2**20


class _Method(NamedTuple):
    signature: inspect.Signature
    arguments: TypeAdapter[Any]
    result: TypeAdapter[Any]


@cache
def _methods(contract: type) -> dict[str, _Method]:
    methods = {}
    for name, function in inspect.getmembers(contract, inspect.iscoroutinefunction):
        hints = get_type_hints(function)
        result = hints.pop("return")
        arguments: Any = tuple.__class_getitem__(tuple(hints.values()))
        methods[name] = _Method(inspect.signature(function), TypeAdapter(arguments), TypeAdapter(result))
    return methods


def rpc_router(contract: type, service: object, token: str) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post(_PATH + "{name}")
    async def call(name: str, request: Request) -> Response:
        if not secrets.compare_digest(request.headers.get("x-remem-token", "").encode(), token.encode()):
            return Response("the token is wrong: all services must share one home", 401)
        if (method := _methods(contract).get(name)) is None:
            return Response(f"no such call: {name}", 404)
        if int(request.headers.get("content-length", 0)) > LARGEST_MESSAGE:
            return Response(f"A message may hold {LARGEST_MESSAGE >> 20} MB. Send less at a time.", 400)
        try:
            arguments = method.arguments.validate_json(await request.body())
        except ValidationError as error:
            return Response(str(error), 422)
        except ClientDisconnect:
            return Response("the caller gave up", 408)
        deadline = request.headers.get("x-remem-deadline", "")
        if deadline.isdecimal() and wall_ms() > int(deadline):
            return Response("A service took too long to read the request, so nothing was done.", 503)
        try:
            result = await getattr(service, name)(*arguments)
        except (UserError, Unavailable) as error:
            return Response(str(error), 400 if isinstance(error, UserError) else 503)
        except sqlite3.DatabaseError as error:
            return Response(describe_store_failure(error), 503)
        return Response(method.result.dump_json(result), media_type="application/json")

    return router


class RpcClient:
    """Has the contract's methods. `UserError` crosses the wire; all else becomes `Unavailable`."""

    def __init__(
        self, contract: type, service: str, url: str, token: str, timeout_s: float = _TIMEOUT_S
    ) -> None:
        self._service, self._starts_within_ms = service, round(1000 * timeout_s * _STARTS_WITHIN)
        headers = {"x-remem-token": token}
        limits = httpx2.Limits(keepalive_expiry=90)
        self._http = httpx2.AsyncClient(
            base_url=url, headers=headers, timeout=timeout_s, limits=limits, trust_env=False
        )
        for name, method in _methods(contract).items():
            setattr(self, name, self._bind(name, method))

    def _bind(self, name: str, method: _Method) -> Callable[..., Awaitable[Any]]:
        async def call(*args: object, **kwargs: object) -> Any:
            given = method.signature.bind(None, *args, **kwargs)
            given.apply_defaults()
            body = method.arguments.dump_json(given.args[1:])
            deadline = {"x-remem-deadline": str(wall_ms() + self._starts_within_ms)}
            try:
                reply = await self._http.post(_PATH + name, content=body, headers=deadline)
            except httpx2.HTTPError as error:
                kind = Unavailable if isinstance(error, _NEVER_SENT) else Unanswered
                raise kind(f"The {self._service} service does not answer.") from error
            if reply.status_code == 400:
                raise UserError(reply.text)
            if reply.status_code == 503:
                raise Unavailable(reply.text)
            if reply.status_code == 404:
                raise Unavailable(
                    f"The {self._service} service is of another release. Restart every service."
                )
            if reply.status_code != 200:
                raise (Unanswered if reply.is_server_error else Unavailable)(
                    f"The {self._service} service refused a call: {reply.text[:200]}"
                )
            return method.result.validate_json(reply.content)

        return call

    async def close(self) -> None:
        await self._http.aclose()
