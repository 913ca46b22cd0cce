"""The pages for people: the dashboard, the API's documentation, and signing in and out."""

import mimetypes
import re
from pathlib import Path
from urllib.parse import unquote_plus, urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from remem_gateway.access.rules import Access
from remem_gateway.access.sessions import LIFETIME_MS

_STATIC = Path(__file__).parent / "static"
_OWN_PAGE = re.compile(r"/(docs)?(#[!-~]{0,2000})?")
"""The only addresses that signing in leads to."""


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
    async def login(request: Request, token: str | None = None, next: str = "/") -> Response:
        """Trades the token for a cookie, and leaves by a redirect so that the address bar forgets it."""
        if token is None:
            return sign_in_page(200)
        holder = access.holder_of(_token_in_link(token) or token)
        page = next if _OWN_PAGE.fullmatch(next) else "/"
        if holder.scope not in ("owner", "read"):
            query = "" if page == "/" else f"?{urlencode({'next': page})}"
            return RedirectResponse(f"/login{query}#refused", 303)
        response = RedirectResponse(page, 303)
        # An owner who follows a read-only link stays the owner.
        if holder.scope == "owner" or request.user.scope != "owner":
            cookie, secure = access.sign_in(request, holder), access.needs_secure_cookie(request)
            response.set_cookie(access.cookie_name, cookie, LIFETIME_MS // 1000, secure=secure, httponly=True)
        return response

    @router.post("/logout")
    async def logout(request: Request) -> Response:
        access.sign_out(request)
        response = RedirectResponse("/", 303)
        response.delete_cookie(access.cookie_name, httponly=True)
        return response

    # Windows can map .js to text/plain, which browsers refuse to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.include_router(router)
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static/plotly", StaticFiles(packages=[("plotly", "package_data")]))
    app.mount("/static", StaticFiles(directory=_STATIC))
