"""Callers of an arena's gateway: agents, and the official MCP client."""

from contextlib import asynccontextmanager

import mcp
from mcp.client.streamable_http import streamable_http_client


async def new_agent(bot, name):
    """Its token."""
    return (await bot.enter(name, "external"))["token"]


@asynccontextmanager
async def mcp_client(bot, token, **options):
    transport = streamable_http_client(f"{bot.url}/mcp", http_client=bot.client(token))
    async with mcp.Client(transport, **options) as client:
        yield client


async def call_tool(http, url, name, arguments):
    """Without a handshake, so that the HTTP status can be seen."""
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return await http.post(f"{url}/mcp", json=call, headers={"accept": "application/json, text/event-stream"})


async def weights_of(bot, name):
    positions = (await bot.executor.portfolio(name)).positions
    return {each.symbol: round(each.weight, 1) for each in positions if not each.dust}
