"""Signing in and out, as browsers do it."""

import asyncio
import sqlite3
from types import SimpleNamespace
from unittest import mock

import httpx2
import pytest

from remem.home import Home
from remem.runtime.bus import LocalBus
from remem.runtime.service import Context
from remem.times import wall_ms
from remem_gateway.access import sessions
from remem_gateway.access.tokens import Tokens
from remem_gateway.service import GatewayService
from tests.support.bots import make_settings


@pytest.fixture
def restart(tmp_path):
    peers = SimpleNamespace(executor=None, reasoning=None)
    return lambda: GatewayService(Context(make_settings(), Home(tmp_path), LocalBus(10), peers))


def browser(gateway, cookies=None):
    """Under a name other than localhost, where reading needs a token."""
    transport = httpx2.ASGITransport(gateway.app)
    return httpx2.AsyncClient(transport=transport, base_url="http://bot.test", cookies=cookies)


async def signed_in(gateway, token):
    await (http := browser(gateway)).get("/login", params={"token": token})
    return http


async def scope_of(gateway, cookies):
    return (await browser(gateway, cookies).get("/api/v1/session")).json().get("scope")


def token_for(scope, gateway):
    return gateway.home.secret() if scope == "owner" else Tokens(gateway.home).create(None)[1]


@pytest.mark.parametrize("scope", ["owner", "read"])
async def test_a_signed_out_cookie_is_dead_at_once_and_after_a_restart_and_other_browsers_stay(
    restart, scope
):
    token = token_for(scope, gateway := restart())
    laptop, phone = await signed_in(gateway, token), await signed_in(gateway, token)
    copied, kept = dict(laptop.cookies), dict(phone.cookies)
    assert await scope_of(gateway, copied) == scope
    await laptop.post("/logout")
    for each in (gateway, restart()):
        assert [await scope_of(each, cookies) for cookies in (copied, kept)] == [None, scope]
    stored = b"".join(path.read_bytes() for path in gateway.home.root.rglob("gateway.sqlite3*"))
    assert next(iter(kept.values())).encode() not in stored


async def test_signing_in_again_ends_the_cookie_that_it_replaces(restart):
    gateway = restart()
    http = await signed_in(gateway, gateway.home.secret())
    first = dict(http.cookies)
    await http.get("/login", params={"token": gateway.home.secret()})
    assert [await scope_of(gateway, cookies) for cookies in (first, http.cookies)] == [None, "owner"]


async def test_a_session_ends_after_its_time_or_with_a_new_owners_token(restart):
    gateway = restart()
    cookies = (await signed_in(gateway, gateway.home.secret())).cookies
    with mock.patch.object(sessions, "wall_ms", return_value=wall_ms() + sessions.LIFETIME_MS):
        assert await scope_of(gateway, cookies) is None
    (gateway.home.secrets / "token").unlink()
    again = restart()
    renamed = {again.app.state.backend.access.cookie_name: next(iter(cookies.values()))}
    assert await scope_of(again, renamed) is None


async def test_the_holders_of_a_link_cannot_crowd_the_owner_out(restart, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 3)
    gateway = restart()
    tokens = [token_for("owner", gateway), *[token_for("read", gateway)] * 4]
    browsers = [await signed_in(gateway, token) for token in tokens]
    again = restart()
    assert [await scope_of(again, each.cookies) for each in browsers] == ["owner", None, *["read"] * 3]


async def test_on_a_full_disk_the_owner_gets_in_and_is_told_that_signing_out_was_not_stored(restart):
    gateway, full = restart(), sqlite3.OperationalError("database or disk is full")
    with mock.patch.object(gateway._store, "execute", side_effect=full):
        http = await signed_in(gateway, gateway.home.secret())
    assert await scope_of(gateway, http.cookies) == "owner"
    with mock.patch.object(gateway._store, "executemany", side_effect=full):
        assert (await http.post("/logout")).status_code == 503
    assert await scope_of(gateway, http.cookies) is None


async def test_signing_out_ends_that_browsers_event_stream(restart):
    gateway = restart()
    http = await signed_in(gateway, gateway.home.secret())
    listening = asyncio.create_task(http.get("/api/v1/stream"))
    while not gateway._broadcast._listeners:
        await asyncio.sleep(0.01)
    await http.post("/logout")
    async with asyncio.timeout(20):
        assert (await listening).status_code == 200


async def test_signing_in_leads_only_to_this_dashboard(restart):
    gateway = restart()

    async def lands_on(page, token=None):
        query = {"token": token or gateway.home.secret(), "next": page}
        return (await browser(gateway).get("/login", params=query)).headers["location"]

    for page in ("/#/decisions?portfolio=a%40b&symbol=BTCUSDT", "/docs", "/docs#/Trading"):
        assert await lands_on(page) == page
    elsewhere = ("https://else.test", "//else.test", "/\\else.test", "/\t/else.test", "javascript:alert(1)")
    for page in (*elsewhere, "", "/api/v1/tokens", "/docs/../x", "/#/a\r\nset-cookie: b", "/#/a\n"):
        assert await lands_on(page) == "/", page
    assert await lands_on("/#/skill", "wrong") == "/login?next=%2F%23%2Fskill#refused"
