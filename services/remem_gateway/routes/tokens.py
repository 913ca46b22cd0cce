"""Makes, lists and revokes the tokens of agents and of readers."""

from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, ConfigDict, Field

from remem.contracts.common import Page
from remem_gateway.access.issuing import LONGEST_LABEL, IssuedToken, issue
from remem_gateway.access.tokens import ScopedToken
from remem_gateway.routes.parameters import NEEDS_TOKEN, Gateway
from remem_gateway.routes.problems import found
from remem_gateway.views import public

router = APIRouter(prefix="/tokens", tags=["Tokens"], dependencies=NEEDS_TOKEN)


class WantedToken(BaseModel):
    model_config = ConfigDict(extra="forbid")

    portfolio: str | None = Field(
        default=None, min_length=1, max_length=40, description="An `external` one. Without it: read-only"
    )
    label: str = Field(default="", max_length=LONGEST_LABEL, description="Whom it is for")


@router.get("", response_model=public(Page[ScopedToken]))
async def tokens(gateway: Gateway) -> Page[ScopedToken]:
    """Those in force, without their secret text."""
    return Page(items=gateway.tokens.all()[::-1])


@router.post("", response_model=public(IssuedToken), status_code=201)
async def create_token(gateway: Gateway, request: Request, wanted: WantedToken) -> IssuedToken:
    """Its text is shown this once."""
    url = request.headers.get("origin") or str(request.base_url)
    return issue(gateway.tokens, gateway.entries.settings, url, wanted.portfolio, wanted.label)


@router.delete("/{id}", response_model=public(ScopedToken))
async def revoke_token(gateway: Gateway, id: Annotated[str, Path(max_length=40)]) -> ScopedToken:
    """From now on it is refused. So are the browsers that it signed in, and its event streams end."""
    revoked = gateway.tokens.revoke(lambda token: token.id == id)
    return found(revoked[0] if revoked else None, "token with that id. `tokens` lists them")
