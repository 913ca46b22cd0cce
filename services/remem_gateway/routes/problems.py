"""One format for every error."""

import sqlite3
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from remem.errors import Unanswered, Unavailable, UserError
from remem.runtime.integrity import describe_store_failure
from remem_gateway.access.grants import READS
from remem_gateway.access.redaction import NOT_READY

T = TypeVar("T")

_CODES = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    413: "too_large",
    429: "rate_limited",
    500: "internal",
    503: "unavailable",
    504: "outcome_unknown",
}
_PLAINER = {
    HTTPStatus.NOT_FOUND.phrase: "There is no such route. /docs lists them.",
    HTTPStatus.METHOD_NOT_ALLOWED.phrase: "This route does not take that method. /docs lists them.",
}


class Cause(BaseModel):
    code: str
    message: str


class Problem(BaseModel):
    """The body of every error."""

    error: Cause


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(error=Cause(code=_CODES.get(status, "invalid"), message=message))
    return JSONResponse(body.model_dump(), status, headers)


def found(value: T | None, what: str) -> T:
    if value is None:
        raise HTTPException(404, f"There is no {what}.")
    return value


def handle_errors(app: FastAPI) -> None:
    for kind in (
        HTTPException,
        RequestValidationError,
        UserError,
        Unavailable,
        sqlite3.DatabaseError,
        Exception,
    ):
        app.add_exception_handler(kind, _answer)


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    return " ".join(map(_fault, faults[:5])).encode(errors="replace").decode()


def _fault(fault: Mapping[str, Any]) -> str:
    """A place may be a key of the caller's own, of any length."""
    if isinstance(fault.get("input"), bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    place = ".".join(str(part)[:60] for part in fault["loc"])
    return f"{place}: {fault['msg'].removeprefix('Value error, ')}."


async def _answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return problem(error.status_code, _PLAINER.get(error.detail, error.detail), error.headers)
        case RequestValidationError():
            return problem(422, describe_faults(error.errors()))
        case UserError():
            return problem(422, str(error))
        case Unanswered() if request.method not in READS:
            return problem(504, f"A service of the bot did not answer. {Unanswered.ADVICE}")
        case Unavailable() | sqlite3.DatabaseError() if request.user.is_guest:
            return problem(503, NOT_READY, {"Retry-After": "2"})
        case Unavailable():
            return problem(503, str(error), {"Retry-After": "2"})
        case sqlite3.DatabaseError():
            return problem(503, describe_store_failure(error))
    return problem(500, "The gateway failed on this request. The log has the details.")
