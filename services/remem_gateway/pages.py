"""The pages for people: the dashboard, the API's documentation, and signing in and out."""

import mimetypes
from pathlib import Path
from urllib.parse import unquote_plus

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from remem_gateway.access.rules import Access

_STATIC = Path(__file__).parent / "static"
_SESSION_S = 90 * 86_400


def _page(name: str, status: int = 200) -> Response:
    return HTMLResponse((_STATIC / name).read_bytes(), status)


def sign_in_page(status: int) -> Response:
    return _page("login.html", status)


def _token_in_link(link: str) -> str:
    return unquote_plus(link.partition("token=")[2])


def add_pages(app: FastAPI, access: Access) -> None:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def dashboard() -> Response:
        return _page("index.html")

    @router.get("/docs")
    async def docs() -> Response:
        return _page("docs.html")

    @router.get("/login")
    async def login(request: Request, token: str | None = None) -> Response:
        """Trades the token for a cookie, and leaves by a redirect so that the address bar forgets it."""
        if token is None:
            return sign_in_page(200)
        holder = access.holder_of(_token_in_link(token) or token)
        if holder.scope not in ("owner", "read"):
            return RedirectResponse("/login#refused", 303)
        response = RedirectResponse("/", 303)
        # An owner who follows a read-only link stays the owner.
        if holder.scope == "owner" or request.user.scope != "owner":
            cookie, secure = access.cookie_for(holder), access.needs_secure_cookie(request)
            response.set_cookie(access.cookie_name, cookie, _SESSION_S, secure=secure, httponly=True)
        return response

    @router.post("/logout")
    async def logout() -> Response:
        response = RedirectResponse("/", 303)
        response.delete_cookie(access.cookie_name, httponly=True)
        return response

    # Windows can map .js to text/plain, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.include_router(router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static/plotly", StaticFiles(packages=[("plotly", "package_data")]))
    app.mount("/static", StaticFiles(directory=_STATIC))
