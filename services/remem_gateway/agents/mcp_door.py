"""The route /mcp. A bot that no MCP client calls never loads the SDK."""

import asyncio
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from remem.contracts.peers import Peers
from remem.settings.feed import ExchangeSettings
from remem_gateway.standings.leaderboard import Leaderboard

if TYPE_CHECKING:
    from remem_gateway.agents.mcp_tools import AgentServer


class McpDoor:
    def __init__(self, peers: Peers, leaderboard: Leaderboard, exchange: ExchangeSettings) -> None:
        self._peers, self._leaderboard, self._exchange = peers, leaderboard, exchange
        self._server: AgentServer | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._server is None:
            self._server = await asyncio.to_thread(self._load)  # in a thread, so that no bar waits for it
        await self._server.answer(scope, receive, send)

    def _load(self) -> "AgentServer":
        from remem_gateway.agents.mcp_tools import AgentServer

        return AgentServer(self._peers, self._leaderboard, self._exchange)
