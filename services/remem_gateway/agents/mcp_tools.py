"""The agent's routes as MCP tools. The SDK takes a second to import, so only `mcp_door` imports this."""

from importlib.metadata import version
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import AfterValidator, BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from remem.contracts.executor import MAIN, TradeFilter
from remem.contracts.memory import Pace
from remem.contracts.peers import Peers
from remem.errors import Unanswered, Unavailable, UserError
from remem.settings.feed import ExchangeSettings
from remem_gateway.access.callers import Caller
from remem_gateway.access.grants import allows, grant_for, what_it_may_do
from remem_gateway.access.redaction import NOT_READY, seen_by
from remem_gateway.agents.market import MOST_PRECEDENTS, recall_precedents, summarise
from remem_gateway.agents.requests import (
    AgentsTargets,
    KeepOthers,
    Reason,
    RequestId,
    ScoresBySymbol,
    WeightsBySymbol,
    spelt,
)
from remem_gateway.candle_pages import newest_candles
from remem_gateway.funding_pages import newest_funding
from remem_gateway.standings.leaderboard import Leaderboard
from remem_gateway.views import shown

_INSTRUCTIONS = """You run one paper-trading portfolio on a crypto market, against other strategies.
No real order is placed. Start with get_market and get_account, then call set_targets. Every fill pays a fee
and slippage. Separately, submit_forecast ranks the panel's coins once a round, and is scored for skill.
Times are ISO 8601 in UTC, and money and prices in answers are decimal strings."""
_OF_PERPETUALS = """
The market is one of perpetual futures: you may go short, and use leverage up to your account's
margin.max_leverage. Positions pay or receive funding. They share one margin, and if equity falls to
margin.maintenance, all are liquidated."""
_ON_FUTURES = {
    "get_account": """Your equity, positions with their side, signed weight and liquidation price, open
        orders, fees, slippage and funding so far, and whether you are paused or halted. `margin` has your
        leverage and its limit, your free margin, and liquidation_distance: the fraction by which every price
        must go against you. Go by margin.free, and not by cash, which holds what shorts brought in.""",
    "get_fills": """Your latest trades, newest first, with their prices and costs. `effect` says whether each
        opened, added to, reduced, closed or flipped a position. Stops and liquidations are here too.""",
    "set_targets": """Say what to hold, as fractions of equity. A negative weight is a short, and the other
        sign flips a position in one order. The sizes, long and short, add up to margin.max_leverage or less.
        A symbol that you leave out is closed, unless keep_others is true, so {} closes everything. A symbol's
        stop, take_profit, trail and limit replace its earlier ones. A short's stop is above the price, and
        its take_profit below. The trade is made when the next bar closes, at `effective_at`. To keep what
        you hold, do not call this.""",
}
"""In place of those tools' docstrings."""

ROUTES = {
    "get_market": "GET /api/v1/market",
    "get_candles": "GET /api/v1/candles",
    "get_funding": "GET /api/v1/funding",
    "get_precedents": "GET /api/v1/precedents",
    "get_account": "GET /api/v1/portfolio",
    "get_fills": "GET /api/v1/fills",
    "get_standings": "GET /api/v1/performance",
    "set_targets": "PUT /api/v1/portfolios/NAME/targets",
    "submit_forecast": "PUT /api/v1/portfolios/NAME/forecast",
}
"""A caller may use a tool if it may use this route."""

Json = dict[str, Any]
_Symbol = Annotated[str, Field(description="Such as BTCUSDT"), AfterValidator(spelt)]
_Portfolio = Annotated[str, Field(max_length=50, description="Leave it out: your token names your portfolio")]


class AgentTools:
    """Each docstring is what the agent reads of its tool."""

    def __init__(self, peers: Peers, leaderboard: Leaderboard, exchange: ExchangeSettings) -> None:
        self._peers, self._leaderboard, self._exchange = peers, leaderboard, exchange

    async def get_market(self) -> Json:
        """The market's venue and time, the symbols that you can trade, their last prices and any funding
        rates, the panel of coins to forecast, and when the next round of forecasts begins."""
        return _json(await summarise(self._peers.feed, self._exchange))

    async def get_candles(
        self,
        symbol: _Symbol,
        interval: Annotated[str, Field(max_length=8, description="Such as 15m, 4h or 1d")] = "",
        limit: Annotated[int, Field(ge=1, le=500)] = 50,
    ) -> Json:
        """The latest closed candles of a symbol or of a coin of the panel, newest first."""
        return _json(await newest_candles(self._peers.feed, symbol, interval, limit))

    async def get_funding(self, symbol: _Symbol, limit: Annotated[int, Field(ge=1, le=500)] = 20) -> Json:
        """A perpetual's latest funding settlements, newest first. At each, longs paid shorts that rate on
        their positions, or the reverse if it is negative. A spot market has none."""
        return {"items": [*map(_json, (await newest_funding(self._peers.feed, symbol, limit)).items)]}

    async def get_precedents(
        self,
        symbol: _Symbol,
        timescale: Pace = "fast",
        limit: Annotated[int, Field(ge=1, le=MOST_PRECEDENTS)] = 20,
    ) -> Json:
        """Past moments that most resemble this symbol's market now, each with the return that followed.
        `fast` looks hours ahead, `slow` a week, and `relative` one round, against the panel's other coins."""
        return _json(await recall_precedents(self._peers, symbol, timescale, limit))

    async def get_account(self, context: Context, portfolio: _Portfolio = "") -> Json:
        """Your cash, equity, positions with their weights, open orders and costs so far, and whether you are
        paused or halted."""
        status = await self._peers.executor.portfolio(_meant(context, portfolio))
        return _json(seen_by(_caller(context), status))

    async def get_fills(
        self, context: Context, limit: Annotated[int, Field(ge=1, le=200)] = 20, portfolio: _Portfolio = ""
    ) -> Json:
        """Your latest trades, newest first, with their prices and costs. Sales by stops are here too."""
        where = TradeFilter(portfolio=_meant(context, portfolio))
        page = await self._peers.executor.fills(where, limit, None)
        return {"items": [*map(_json, page.items)]}

    async def get_standings(self) -> Json:
        """Every portfolio's return after costs, its drawdown, and its lead over simply holding the coins."""
        return {"items": [*map(_json, (await self._leaderboard.compare(2)).standings)]}

    async def set_targets(
        self,
        context: Context,
        weights: WeightsBySymbol,
        reason: Reason = "",
        keep_others: KeepOthers = False,
        id: RequestId = "",
        portfolio: _Portfolio = "",
    ) -> Json:
        """Say what to hold, as fractions of equity that add up to 1 or less. The rest stays in cash.
        A symbol that you leave out is sold, unless keep_others is true, so {} sells everything. A symbol's
        stop, take_profit, trail and limit replace its earlier ones. The trade is made when the next bar
        closes, at `effective_at`. To keep what you hold, do not call this."""
        targets = AgentsTargets(weights=weights, reason=reason, keep_others=keep_others, id=id)
        return _json(
            await self._peers.executor.post_targets(_meant(context, portfolio), targets.as_request())
        )

    async def submit_forecast(
        self, context: Context, scores: ScoresBySymbol, portfolio: _Portfolio = ""
    ) -> Json:
        """Rank the panel's coins for the next round: a higher score for a coin that will beat the others.
        Coins that you leave out tie in the middle. Until the round begins, a later forecast replaces this
        one. It trades nothing."""
        return _json(await self._peers.executor.post_forecast(_meant(context, portfolio), scores))


class AgentServer(MCPServer):
    def __init__(self, peers: Peers, leaderboard: Leaderboard, exchange: ExchangeSettings) -> None:
        super().__init__(
            "ReMem Trader",
            instructions=_INSTRUCTIONS + _OF_PERPETUALS * exchange.is_futures,
            version=version("remem-trader"),
            log_level=None,
            subscriptions=False,
        )
        tools, reworded = AgentTools(peers, leaderboard, exchange), _ON_FUTURES if exchange.is_futures else {}
        for name, route in ROUTES.items():
            tool, hints = getattr(tools, name), ToolAnnotations(read_only_hint=route.startswith("GET"))
            description = " ".join(reworded.get(name, tool.__doc__).split())
            self.add_tool(tool, description=description, annotations=hints)

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A session manager runs only once. With one for each request, no restart can leave a dead one."""
        checked_by_the_guard = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        self.streamable_http_app(
            stateless_http=True, json_response=True, transport_security=checked_by_the_guard
        )
        manager = self.session_manager
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name not in ROUTES or context is None:
            raise ToolError(f"There is no such tool. Choose among {', '.join(ROUTES)}.")
        caller, named = _caller(context), arguments.get("portfolio")
        if not allows(grant_for(*ROUTES[name].split())[0], caller, [named] if named else []):
            raise ToolError(what_it_may_do(caller))
        # The SDK would drop a misspelt keep_others, and the other positions would be sold.
        known = next(tool for tool in await self.list_tools() if tool.name == name).input_schema["properties"]
        if unknown := [each for each in arguments if each not in known]:
            raise ToolError(f"{name} has no argument {unknown[0][:40]!r}. It takes: {', '.join(known)}.")
        try:
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError as error:
            match error.__cause__:
                case UserError() as refusal:
                    raise ToolError(str(refusal)) from None
                case HTTPException(detail=detail):
                    raise ToolError(detail) from None
                case Unanswered() if not ROUTES[name].startswith("GET"):
                    raise ToolError(f"A service of the bot did not answer. {Unanswered.ADVICE}") from None
                case Unavailable():
                    raise ToolError(NOT_READY) from None
            raise


def _caller(context: Context) -> Caller:
    request: Any = context.request_context.request
    caller: Caller = request.user
    return caller


def _meant(context: Context, portfolio: str) -> str:
    return _caller(context).portfolio or portfolio or MAIN


def _json(message: BaseModel) -> Json:
    return shown(message).model_dump(mode="json")
