"""REST and the stream reach the exchange alike: through one proxy, trusting the same authorities."""

import asyncio
import os
import ssl
from contextlib import asynccontextmanager, suppress

import certifi
import httpx2
import pytest
import trustme

from remem.errors import Unavailable, UserError
from remem.runtime.http import TooLarge, http_client, proxy_for, read_capped, tls_context
from remem.times import MINUTE
from remem_feed.binance.rest import BinanceRest
from remem_feed.binance.stream import open_stream
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=1, history_days=1, symbols=["BTCUSDT"])


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    tls_context.cache_clear()
    yield
    tls_context.cache_clear()


@pytest.fixture(scope="module")
def exchange_port():
    with served(simulator_of(MARKET)) as url:
        yield httpx2.URL(url).port


@asynccontextmanager
async def relay(to_port, greet=None, tls=None):
    """A loopback port whose connections all lead to `to_port`."""

    async def pour(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(2**16):
                writer.write(chunk)
        writer.close()

    async def join(reader, writer):
        if greet:
            await greet(reader, writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    async with await asyncio.start_server(join, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1]


async def time_by_rest(url):
    async with BinanceRest(url) as rest:
        return await rest.server_time()


async def time_by_stream(url):
    async with open_stream(url.replace("http", "ws"), ["BTCUSDT"], MINUTE) as stream:
        return (await stream.next_bar(MARKET.live_from, 60)).time


both_ways = pytest.mark.parametrize("ask", [time_by_rest, time_by_stream])


@both_ways
async def test_a_certificate_is_named_until_its_authority_is_trusted(
    ask, exchange_port, tmp_path, monkeypatch
):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    async with relay(exchange_port, tls=tls) as port:
        with pytest.raises(Unavailable, match=r"certificate is not trusted.*SSL_CERT_FILE"):
            await ask(f"https://127.0.0.1:{port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        tls_context.cache_clear()
        assert await ask(f"https://127.0.0.1:{port}") >= MARKET.live_from


async def test_certifis_authorities_are_trusted_unless_others_are_named(exchange_port, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "certifi.pem")
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "certifi.pem"))
    async with relay(exchange_port, tls=tls) as port:
        assert await time_by_rest(f"https://127.0.0.1:{port}") >= MARKET.live_from
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # where none is filed under its hash
        tls_context.cache_clear()
        with pytest.raises(Unavailable, match="certificate is not trusted"):
            await time_by_rest(f"https://127.0.0.1:{port}")


def test_a_missing_file_of_certificates_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(UserError, match="SSL_CERT_FILE"):
        tls_context()


@both_ways
async def test_a_socks_proxy_as_desktops_write_it_carries_the_traffic(ask, exchange_port, monkeypatch):
    hosts = []

    async def socks5(reader, writer):
        _, methods = await reader.readexactly(2)
        await reader.readexactly(methods)
        writer.write(b"\x05\x00")
        *_, length = await reader.readexactly(5)
        hosts.append((await reader.readexactly(length + 2))[:length])
        writer.write(b"\x05\x00\x00\x01" + bytes(6))

    async with relay(exchange_port, socks5) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{port}/")
        assert await ask("http://exchange.test") >= MARKET.live_from
    assert hosts == [b"exchange.test"]


@both_ways
async def test_a_proxy_that_is_not_there_is_named(ask, monkeypatch):
    async with relay(0) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{port}")
    with pytest.raises(Unavailable, match="through the proxy"):
        await ask("http://exchange.test")


@both_ways
async def test_a_proxy_that_speaks_no_socks_is_named(ask, exchange_port, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{exchange_port}")
    with pytest.raises(Unavailable, match="through the proxy"):
        await ask("http://exchange.test")


def test_a_proxy_that_cannot_be_used_names_its_variable_and_this_machine_needs_none(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1:70")
    assert proxy_for("http://127.0.0.1:8100") is None
    with pytest.raises(UserError, match="ALL_PROXY is not a proxy"):
        proxy_for("https://exchange.test")


async def test_a_reply_is_read_up_to_its_limit_and_no_further(site):
    site.pages = {"/page": "x" * 1000}
    async with http_client(site.url) as http:
        async with http.stream("GET", f"{site.url}/page") as reply:
            assert len(await read_capped(reply, 1000)) == 1000
        async with http.stream("GET", f"{site.url}/page") as reply:
            with pytest.raises(TooLarge):
                await read_capped(reply, 999)
